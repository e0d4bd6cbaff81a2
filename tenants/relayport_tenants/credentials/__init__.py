"""Tokens, OAuth clients and the keys that protect them."""
