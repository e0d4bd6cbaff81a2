"""Calls an imported tool's upstream API, using a tenant's connection."""
