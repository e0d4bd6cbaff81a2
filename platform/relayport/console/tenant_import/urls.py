from django.urls import path

from relayport.console.tenant_import.views import Confirm, ImportApi, Upload

pages = [
    path("tenant-import/", Upload.as_view(), name="tenant-import"),
    path("tenant-import/confirm/", Confirm.as_view(), name="tenant-import-confirm"),
]

api_routes = [path("tenant-imports/", ImportApi.as_view(), name="tenant-import")]
