"""Sign-in for MCP clients: an OAuth server whose users are the members of tenants."""
