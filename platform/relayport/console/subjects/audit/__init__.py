"""The audit log: search, stories, exports, seals, erasure and retention."""

from django.db.transaction import non_atomic_requests
from django.urls import path
from django.utils.translation import gettext_lazy as _

from relayport.console.api import resource
from relayport.console.subject import Link, Panel, Subject
from relayport.console.subjects.audit import api, pages, seal_api, seal_pages

CHAIN_ROUTES = {
    "check": seal_api.Check,
    "erase": seal_api.Erase,
    "expire": seal_api.Expire,
}

subject = Subject(
    pages=[
        path("audit/", pages.Log.as_view(), name="audit"),
        path("audit/export/", pages.ExportCsv.as_view(), name="audit-export"),
        path("audit/<int:pk>/", pages.Entry.as_view(), name="audit-entry"),
        path("audit/approval/<int:tenant_id>/", pages.Approval.as_view(), name="approval"),
        path("tenants/<slug:slug>/audit/", pages.Log.as_view(), name="tenant-audit"),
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
    ],
    api=[
        *resource("audit", api.AllEntries, "audit"),
        *resource("tenants/<slug:slug>/audit", api.TenantEntries, "tenant-audit"),
        *resource("seals", seal_api.Seals, "seal"),
        *(
            path(
                f"{prefix}/{action}/", non_atomic_requests(view.as_view()), name=f"{name}-{action}"
            )
            for prefix, name in (
                ("seals/<uuid:pk>", "seal"),
                ("tenants/<slug:slug>/audit", "tenant-audit"),
            )
            for action, view in CHAIN_ROUTES.items()
        ),
    ],
    sidebar=[
        Link(_("Audit log"), "audit", "receipt_long", section="audit", order=10),
        Link(_("Seals"), "seals", "verified_user", section="audit", order=20),
    ],
    tenant_tabs=[Link(_("Log"), "tenant-audit", order=55)],
    tenant_panels=[Panel("console/audit/panel.html", pages.panel, order=50, wide=True)],
)
