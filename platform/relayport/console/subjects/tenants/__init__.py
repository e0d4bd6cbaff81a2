from django.urls import path
from django.utils.translation import gettext_lazy as _

from relayport.console.access import Can
from relayport.console.api import resource
from relayport.console.subject import Link, Panel, Subject
from relayport.console.subjects.tenants import api, editing, pages

subject = Subject(
    pages=[
        path("tenants/", pages.TenantList.as_view(), name="tenants"),
        path("tenant-choices/", pages.TenantChoices.as_view(), name="tenant-choices"),
        path("onboard/", editing.Onboard.as_view(), name="onboard"),
        path("change-plan/", editing.ChangePlan.as_view(), name="change-plan"),
        path("tenants/<slug:slug>/", pages.Overview.as_view(), name="tenant"),
        path("tenants/<slug:slug>/edit/", editing.Edit.as_view(), name="tenant-edit"),
        path("tenants/<slug:slug>/suspend/", editing.Suspend.as_view(), name="tenant-suspend"),
        path("tenants/<slug:slug>/resume/", editing.Resume.as_view(), name="tenant-resume"),
    ],
    api=[
        *resource("tenants", api.Tenants, "tenant"),
        path("onboard/", api.Onboard.as_view(), name="onboard"),
    ],
    sidebar=[Link(_("Tenants"), "tenants", "apartment", order=20)],
    tenant_list_actions=[Link(_("Onboard a tenant"), "onboard", "add", Can.ADD_TENANTS, 100)],
    tenant_tabs=[Link(_("Overview"), "tenant", order=0)],
    tenant_actions=[
        Link(_("Edit"), "tenant-edit", "edit", Can.EDIT_TENANTS, 10),
        Link(_("Suspend or resume"), "tenant-suspend", "pause_circle", Can.EDIT_TENANTS, 80),
    ],
    tenant_panels=[
        Panel("console/tenants/connect_panel.html", lambda access, tenant: {}, order=10),
        Panel("console/tenants/details_panel.html", lambda access, tenant: {}, order=20),
    ],
)
