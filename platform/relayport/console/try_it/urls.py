from typing import Any

from django.db.transaction import non_atomic_requests
from django.urls import URLPattern, path
from django.views import View

from relayport.console.try_it import api, views


def _calling(route: str, view: "type[View[Any]]", name: str) -> URLPattern:
    """The pipeline commits by itself, and keeps no transaction open while it waits."""
    return path(f"tenants/<slug:slug>/{route}", non_atomic_requests(view.as_view()), name=name)


pages = [
    path("tenants/<slug:slug>/try/", views.ChooseTool.as_view(), name="try"),
    _calling("try/<tool>/", views.TryTool, "try-tool"),
    _calling("self-test/", views.SelfTest, "self-test"),
]

api_routes = [
    _calling("try/", api.TryTool, "try"),
    _calling("self-test/", api.SelfTest, "self-test"),
]
