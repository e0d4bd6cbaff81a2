from django.urls import path
from django.utils.translation import gettext_lazy as _

from relayport.console.api import resource
from relayport.console.subject import Link, Subject
from relayport.console.subjects.tenants import api, pages

subject = Subject(
    pages=[
        path("tenants/", pages.TenantList.as_view(), name="tenants"),
        path("tenant-choices/", pages.TenantChoices.as_view(), name="tenant-choices"),
        path("tenants/<slug:slug>/", pages.Overview.as_view(), name="tenant"),
    ],
    api=resource("tenants", api.Tenants, "tenant"),
    sidebar=[Link(_("Tenants"), "tenants", "apartment", order=20)],
    tenant_tabs=[Link(_("Overview"), "tenant", order=0)],
)
