"""The tenants' own site, and sign-in for MCP clients."""
