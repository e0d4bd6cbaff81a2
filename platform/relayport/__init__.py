"""Relayport: an MCP and REST connector for every tenant."""

# What a host project adds to its INSTALLED_APPS.
APPS = [
    "relayport_tenants",
    "relayport_tenants.audit",
    "relayport_events",
    "relayport_tools",
    "relayport_tools.jobs",
    "relayport_tools.sources",
    "relayport.console",
]
