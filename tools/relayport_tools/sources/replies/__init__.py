"""Reads errors, signs of failure and record ids from an upstream's responses."""
