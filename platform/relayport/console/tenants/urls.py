from django.urls import path

from relayport.console.api import resource
from relayport.console.tenants import api, editing, views

pages = [
    path("tenants/", views.TenantList.as_view(), name="tenants"),
    path("tenant-choices/", views.TenantChoices.as_view(), name="tenant-choices"),
    path("onboard/", editing.Onboard.as_view(), name="onboard"),
    path("change-plan/", editing.ChangePlan.as_view(), name="change-plan"),
    path("tenants/<slug:slug>/", views.Overview.as_view(), name="tenant"),
    path("tenants/<slug:slug>/edit/", editing.Edit.as_view(), name="tenant-edit"),
    path("tenants/<slug:slug>/suspend/", editing.Suspend.as_view(), name="tenant-suspend"),
    path("tenants/<slug:slug>/resume/", editing.Resume.as_view(), name="tenant-resume"),
]

api_routes = [
    *resource("tenants", api.Tenants, "tenant"),
    path("onboard/", api.Onboard.as_view(), name="onboard"),
]
