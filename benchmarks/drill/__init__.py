"""The fault drill: real processes under load and faults, then a check of what was promised."""
