"""Lists what an OpenAPI document offers: its operations, and what cannot be one."""

import re
from collections.abc import Iterator
from typing import Any

from django.utils.translation import gettext as _

from relayport_tools.sources.reading.collecting import Collector
from relayport_tools.sources.reading.parsing import as_dict

METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "QUERY")
READING_METHODS = ("GET", "HEAD", "QUERY")
# The HTTP client writes every method in capitals.
_METHOD_NAME = re.compile("[A-Z][A-Z0-9_-]{0,39}")


def operations_of(
    path: str, item: dict[str, Any], collector: Collector
) -> Iterator[tuple[str, Any]]:
    """Each method of a path with its operation. Those that cannot be sent are reported."""
    found = {key.upper(): item[key] for key in item if key.upper() in METHODS}
    for method, operation in as_dict(item.get("additionalOperations")).items():
        if method in found or method == "CONNECT" or not _METHOD_NAME.fullmatch(method):
            collector.skip(f"{method} {path}", _("Its method cannot be sent as it is declared."))
        else:
            found[method] = operation
    for key, value in item.items():
        is_extension = key.startswith("x-") and not key.endswith("any-method")
        if key.upper() not in METHODS and not is_extension and "responses" in as_dict(value):
            collector.skip(f"{key} {path}", _("Its method cannot be sent as it is declared."))
    for method, operation in found.items():
        for name in as_dict(as_dict(operation).get("callbacks")):
            collector.skip(f"callback {name} of {method} {path}", _sent_by_the_api())
        if method in ("TRACE", "TRACK"):
            collector.skip(f"{method} {path}", _("TRACE would send the tenant's credential back."))
        else:
            yield method, operation


def report_unsupported_sections(document: dict[str, Any], collector: Collector) -> None:
    for name in (*as_dict(document.get("webhooks")), *as_dict(document.get("x-webhooks"))):
        collector.skip(f"webhook {name}", _sent_by_the_api())
    for path in as_dict(document.get("x-ms-paths")):
        collector.skip(path, _("Only operations under “paths” are read."))


def _sent_by_the_api() -> str:
    return _("A webhook is sent by the API, and cannot be called.")
