from django.db.transaction import non_atomic_requests
from django.urls import URLPattern, path

from relayport.console.api import resource
from relayport.console.sources import (
    connection_api,
    connection_pages,
    import_pages,
    source_api,
    source_pages,
)

_SOURCE, _CONNECTIONS = "sources/<int:pk>/", "tenants/<slug:slug>/connections/"


def _not_atomic(routes: list[URLPattern]) -> list[URLPattern]:
    """These views wait for upstreams, and each of their use cases has its own transaction."""
    return [
        URLPattern(route.pattern, non_atomic_requests(route.callback), name=route.name)
        for route in routes
    ]


pages = [
    path(route, non_atomic_requests(page.as_view()), name=name)
    for route, page, name in (
        ("sources/", source_pages.SourceList, "sources"),
        ("sources/import/", import_pages.Import, "source-import"),
        ("sources/import/<uuid:pk>/", import_pages.Review, "source-review"),
        (_SOURCE, source_pages.SourceDetail, "source"),
        (f"{_SOURCE}edit/", source_pages.EditSource, "source-edit"),
        (f"{_SOURCE}reimport/", import_pages.Reimport, "source-reimport"),
        (f"{_SOURCE}add-tools/", import_pages.AddTools, "source-add-tools"),
        (f"{_SOURCE}choices/", source_pages.ChoicesFile, "source-choices"),
        (f"{_SOURCE}delete/", source_pages.DeleteSource, "source-delete"),
        ("sources/tools/<int:pk>/", source_pages.EditTool, "source-tool"),
        ("sources/tools/<int:pk>/remove/", source_pages.RemoveTool, "source-tool-remove"),
        ("connections/", connection_pages.ConnectionList, "connections"),
        (_CONNECTIONS, connection_pages.ConnectionList, "tenant-connections"),
        (f"{_SOURCE}connect/", connection_pages.ChooseTenant, "source-connect"),
        (f"{_CONNECTIONS}add/<slug:source>/", connection_pages.Connect, "connection-add"),
        (f"{_CONNECTIONS}<int:pk>/", connection_pages.EditConnection, "connection-edit"),
        (f"{_CONNECTIONS}<int:pk>/test/", connection_pages.Probe, "connection-test"),
        (f"{_CONNECTIONS}<int:pk>/delete/", connection_pages.Disconnect, "connection-delete"),
    )
]

api_routes = _not_atomic(
    [
        *resource("sources", source_api.Sources, "source"),
        *resource("sources/<slug:source>/tools", source_api.SourceTools, "source-tool"),
        *resource("tenants/<slug:slug>/connections", connection_api.Connections, "connection"),
    ]
)
