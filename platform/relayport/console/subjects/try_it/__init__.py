from typing import Any

from django.db.transaction import non_atomic_requests
from django.urls import URLPattern, path
from django.utils.translation import gettext_lazy as _
from django.views import View

from relayport.console.access import Can
from relayport.console.subject import Link, Panel, Subject
from relayport.console.subjects.try_it import api, pages


def _calling(route: str, view: "type[View[Any]]", name: str) -> URLPattern:
    """The pipeline commits by itself, and keeps no transaction open while it waits."""
    return path(f"tenants/<slug:slug>/{route}", non_atomic_requests(view.as_view()), name=name)


subject = Subject(
    pages=[
        path("tenants/<slug:slug>/try/", pages.ChooseTool.as_view(), name="try"),
        _calling("try/<tool>/", pages.TryTool, "try-tool"),
        _calling("self-test/", pages.SelfTest, "self-test"),
    ],
    api=[_calling("try/", api.TryTool, "try"), _calling("self-test/", api.SelfTest, "self-test")],
    tenant_tabs=[Link(_("Try it"), "try", needs=Can.TRY_TOOLS, order=35)],
    tenant_panels=[
        Panel("console/try_it/self_test_panel.html", lambda access, tenant: {}, Can.OPERATE, 80)
    ],
)
