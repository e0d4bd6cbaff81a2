"""The audit log: search, stories, exports, seals, erasure and retention."""

from django.db.transaction import non_atomic_requests
from django.urls import path

from relayport.console.api import resource
from relayport.console.audit import api, seal_api, views

CHAIN_ROUTES = {
    "check": seal_api.Check,
    "erase": seal_api.Erase,
    "expire": seal_api.Expire,
}

pages = [
    path("audit/approval/<int:tenant_id>/", views.Approval.as_view(), name="approval"),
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
