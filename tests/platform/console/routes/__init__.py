"""Every admin URL and API route, and who may use it. Each module here has a list, `ROUTES`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# "limited" is an admin of acme alone.
EVERYONE = frozenset({"admin", "support", "auditor", "limited"})
ADMINS = frozenset({"admin", "limited"})
OPERATORS = ADMINS | {"support"}
AUDITORS = ADMINS | {"auditor"}
FULL_ADMIN = frozenset({"admin"})
FULL_READERS = frozenset({"admin", "auditor"})
PUBLIC = EVERYONE | {"stranger"}


@dataclass(frozen=True)
class Route:
    namespace: str
    method: str
    name: str
    allowed: frozenset[str]
    # Given acme's connector, makes what the route needs and returns the URL's other arguments.
    args: Callable[[Any], dict] | None = None
    # The form, JSON body or query; or a function of acme's connector that returns it.
    data: Any = None
    # What those who are allowed get, if not a success or a redirect.
    status: int | None = None
    # It shows a record of acme's, though the URL has no slug.
    of_acme: bool = False
    # The kind of row that it lists, as `records.one_of_each` names them.
    lists: str = ""
    # Its address takes `?tenant=acme`, as the add page of a tenant's record does.
    in_tenant: bool = False

    def __str__(self):
        return f"{self.method} {self.namespace}:{self.name}"


def page(method, name, allowed, **options):
    return Route("relayport", method, name, allowed, **options)


def model_page(method, model, view, allowed, record=None, **options):
    """A route of a `ModelAdmin`. `record` makes the row that its address names."""
    if record:
        options["args"] = lambda acme: {"object_id": record(acme).pk}
    return page(
        method, f"{model._meta.app_label}_{model._meta.model_name}_{view}", allowed, **options
    )


def api(method, name, allowed, **options):
    return Route("relayport-api", method, name, allowed, **options)
