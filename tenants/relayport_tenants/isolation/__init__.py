"""Keeps all that a tool sets in motion inside its tenant."""
