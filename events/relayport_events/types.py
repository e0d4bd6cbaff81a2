"""The event types that this installation may send. The manifest lists them."""

import re

from django.core.exceptions import ImproperlyConfigured

from relayport_tenants.base.conf import Setting

# Types that no toolset declares, such as those that the vendor's other systems hand in.
EXTRA_TYPES: Setting[list[str]] = Setting("RELAYPORT_EVENT_TYPES", [])

# Sent to one endpoint on request, whatever its filter. It is never declared.
TEST_TYPE = "relayport.test"

MAX_TYPE_LENGTH = 100
TYPE_NAME = re.compile(r"[a-z][a-z0-9_]*(\.[a-z][a-z0-9_]*)+")

_declared: set[str] = set()


def declare(*types: str) -> None:
    for name in types:
        if not TYPE_NAME.fullmatch(name) or len(name) > MAX_TYPE_LENGTH:
            raise ImproperlyConfigured(
                f"{name!r} is not an event type. Use lower-case words joined by dots, such as "
                f"orders.created, of at most {MAX_TYPE_LENGTH} characters."
            )
    _declared.update(types)


def declared_types() -> list[str]:
    declare(*(name.strip() for name in EXTRA_TYPES.value))
    return sorted(_declared)


def filter_choices() -> list[str]:
    """What an endpoint may ask for: everything, a family such as `orders.*`, or one type."""
    types = declared_types()
    return sorted({"*", *types, *(f"{name.partition('.')[0]}.*" for name in types)})
