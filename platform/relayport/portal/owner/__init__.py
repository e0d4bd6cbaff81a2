"""The pages on which a tenant's owners manage their own connector."""
