"""A tenant's own people."""
