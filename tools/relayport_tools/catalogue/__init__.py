"""The tools that exist, and which tenant has which."""
