"""From a stored tool to a request on a tenant's connection."""
