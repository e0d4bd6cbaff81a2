"""The routes that tenants' clients call. A host project includes this module."""

from relayport_tools.transports.urls import urlpatterns

__all__ = ["urlpatterns"]
