"""A tenant's connection to a source."""
