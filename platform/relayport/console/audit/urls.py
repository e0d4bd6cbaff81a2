"""The audit log: search, stories, exports, seals, erasure and retention."""

from django.db.transaction import non_atomic_requests
from django.urls import path

from relayport.console.api import resource
from relayport.console.audit import api, seal_api, seal_pages, views

CHAIN_ROUTES = {
    "check": seal_api.Check,
    "erase": seal_api.Erase,
    "expire": seal_api.Expire,
}

pages = [
    path("audit/", views.Log.as_view(), name="audit"),
    path("audit/export/", views.ExportCsv.as_view(), name="audit-export"),
    path("audit/<int:pk>/", views.Entry.as_view(), name="audit-entry"),
    path("audit/approval/<int:tenant_id>/", views.Approval.as_view(), name="approval"),
    path("tenants/<slug:slug>/audit/", views.Log.as_view(), name="tenant-audit"),
    path("seals/", seal_pages.Seals.as_view(), name="seals"),
    path("seals/public-key/", seal_pages.PublicKey.as_view(), name="public-key"),
    path("seals/<uuid:pk>/", seal_pages.Seal.as_view(), name="seal"),
    path("seals/<uuid:pk>/export/", seal_pages.Export.as_view(), name="seal-export"),
    path("seals/<uuid:pk>/check/", seal_pages.Check.as_view(), name="seal-check"),
    *(
        path(
            f"seals/<uuid:pk>/{action}/",
            non_atomic_requests(view.as_view()),
            name=f"seal-{action}",
        )
        for action, view in (("erase", seal_pages.Erase), ("expire", seal_pages.Expire))
    ),
]

api_routes = [
    *resource("audit", api.AllEntries, "audit"),
    *resource("tenants/<slug:slug>/audit", api.TenantEntries, "tenant-audit"),
    *resource("seals", seal_api.Seals, "seal"),
    *(
        path(f"{prefix}/{action}/", non_atomic_requests(view.as_view()), name=f"{name}-{action}")
        for prefix, name in (
            ("seals/<uuid:pk>", "seal"),
            ("tenants/<slug:slug>/audit", "tenant-audit"),
        )
        for action, view in CHAIN_ROUTES.items()
    ),
]
