"""Manifests of any `orgrelay-connector/1` connector: their shape and their versioning rules."""
