"""The URLs of a stand-alone deployment."""

from django.urls import include, path

urlpatterns = [
    path("", include("relayport.urls")),
    path("", include("relayport.console.urls")),
]
