"""What the management API is built from."""

from relayport.console.api.views import ApiView, ApiViewSet, resource

__all__ = ["ApiView", "ApiViewSet", "resource"]
