"""The routes that tenants' clients call. A host project includes this module."""

from django.urls import URLPattern, URLResolver

urlpatterns: list[URLPattern | URLResolver] = []
