"""How routes are described, whatever a host project's `DEFAULT_SCHEMA_CLASS` is."""

from collections.abc import Callable
from typing import Any, TypeVar

from drf_spectacular import utils
from drf_spectacular.openapi import AutoSchema

Method = TypeVar("Method")


class Schema(AutoSchema):
    def get_tags(self) -> list[str]:
        """The resource, so that a tenant's tokens are not filed under tenants."""
        parts = self._tokenize_path()
        parts = parts[parts.index("v1") + 1 :] if "v1" in parts else parts
        return parts[1:2] if "{slug}/" in self.path and parts[1:] else parts[:1]


def extend_schema(**options: Any) -> Callable[[Method], Method]:
    """drf-spectacular's decorator, which would otherwise build on the host's class."""

    def decorate(method: Any) -> Any:
        method.kwargs = getattr(method, "kwargs", {}) | {"schema": Schema}
        return utils.extend_schema(**options)(method)

    return decorate


def described_filters(view: Any) -> set[str]:
    """The query parameters that `extend_schema` gives the view's GET, as in the reference."""
    schema = getattr(view.get, "kwargs", {}).get("schema", Schema)()
    schema.view, schema.method = view, "GET"
    shapes = [each for each in schema.get_override_parameters() if isinstance(each, type)]
    return {name for shape in shapes for name in shape().fields}
