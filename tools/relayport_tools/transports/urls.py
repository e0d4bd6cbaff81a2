from django.urls import URLPattern, URLResolver, include, path, re_path

from relayport_tools.transports import mcp, rest

urlpatterns: list[URLPattern | URLResolver] = [
    re_path(r"^t/(?P<tenant>[^/]+)/mcp/?\Z", mcp.endpoint, name="relayport-mcp"),
    path("t/", include(rest.url_patterns())),
    re_path(r"^t/(?P<tenant>[^/]+)(?:/|\Z)", rest.no_such_route, name="relayport-rest"),
]
