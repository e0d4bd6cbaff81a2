"""The catalogue, and which of its tools each tenant has."""

from django.urls import path

from relayport.console.api import resource
from relayport.console.tools import api, catalogue, grid

TOOLS = "tenants/<slug:slug>/tools"

pages = [
    path("tools/", catalogue.ToolList.as_view(), name="tools"),
    path("tools/<str:name>/", catalogue.ToolPage.as_view(), name="tool"),
    path("tools/<str:name>/everyone/", catalogue.Withdraw.as_view(), name="tool-everyone"),
    path("tools/<str:name>/plans/<int:pk>/", catalogue.ForPlan.as_view(), name="tool-plan"),
    path("switch-tools/", catalogue.ForTenants.as_view(), name="switch-tools"),
    path(f"{TOOLS}/", grid.Grid.as_view(), name="tenant-tools"),
    path(f"{TOOLS}/switch/", grid.SwitchTicked.as_view(), name="tenant-tools-switch"),
    path(f"{TOOLS}/<str:name>/switch/", grid.SwitchOne.as_view(), name="tenant-tool-switch"),
    path(f"{TOOLS}/<str:name>/limits/", grid.Limits.as_view(), name="tenant-tool-limits"),
]

api_routes = [
    *resource("tools", api.Catalogue, "tool"),
    path("switch-tools/", api.SwitchTools.as_view(), name="switch-tools"),
    *resource(TOOLS, api.TenantTools, "tenant-tool"),
]
