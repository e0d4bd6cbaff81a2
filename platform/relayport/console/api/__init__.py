"""What the management API is built from."""

from relayport.console.api.schema import extend_schema
from relayport.console.api.views import ApiView, ApiViewSet, resource

__all__ = ["ApiView", "ApiViewSet", "extend_schema", "resource"]
