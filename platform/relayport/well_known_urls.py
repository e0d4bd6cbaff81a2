"""Where MCP clients look for OAuth. A host project includes this module with no prefix."""

from django.urls import re_path

from relayport.portal.oauth import endpoints

urlpatterns = [
    re_path(
        r"^\.well-known/oauth-protected-resource(?P<path>(?:/.+)?/t/[^/]+/mcp/?)\Z",
        endpoints.resource_metadata,
        name="relayport-resource-metadata",
    ),
    re_path(
        r"^\.well-known/oauth-authorization-server(?P<path>/.*)?\Z",
        endpoints.server_metadata,
        name="relayport-server-metadata",
    ),
]
