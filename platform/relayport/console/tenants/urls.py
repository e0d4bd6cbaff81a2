from django.urls import path

from relayport.console.api import resource
from relayport.console.tenants import api, views

pages = [
    path("tenant-choices/", views.TenantChoices.as_view(), name="tenant-choices"),
    path("tenants/<slug:slug>/", views.Overview.as_view(), name="tenant"),
    path("tenants/<slug:slug>/suspend/", views.Suspend.as_view(), name="tenant-suspend"),
    path("tenants/<slug:slug>/resume/", views.Resume.as_view(), name="tenant-resume"),
]

api_routes = [
    *resource("tenants", api.Tenants, "tenant"),
    path("onboard/", api.Onboard.as_view(), name="onboard"),
]
