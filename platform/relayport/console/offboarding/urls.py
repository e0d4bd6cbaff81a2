from django.db.transaction import non_atomic_requests
from django.urls import path

from relayport.console.offboarding.views import DeletionApi, Export, ExportApi, Offboard, Suspend

pages = [
    path(
        "tenants/<slug:slug>/offboard/",
        non_atomic_requests(Offboard.as_view()),
        name="offboard",
    ),
    path("tenants/<slug:slug>/offboard/suspend/", Suspend.as_view(), name="offboard-suspend"),
    path(
        "tenants/<slug:slug>/offboard/export/",
        non_atomic_requests(Export.as_view()),
        name="offboard-export",
    ),
]

api_routes = [
    path(
        "tenants/<slug:slug>/export/",
        non_atomic_requests(ExportApi.as_view()),
        name="tenant-export",
    ),
    path(
        "tenants/<slug:slug>/delete/",
        non_atomic_requests(DeletionApi.as_view()),
        name="tenant-delete",
    ),
]
