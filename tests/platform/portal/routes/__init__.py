"""Every route of the portal, and who may use it. Each module here has a list, `ROUTES`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

ALLOWED = {
    "owner": {"owner"},
    "approver": {"owner", "approver"},
    "member": {"owner", "approver", "member"},
    "anyone": {"owner", "approver", "member", "other owner", "staff", "stranger"},
}


@dataclass(frozen=True)
class Route:
    name: str
    # A key of `ALLOWED`.
    needs: str
    method: str = "GET"
    # Makes what the route needs, and returns the URL's arguments after the slug. It is given the
    # world: the connector `acme`, its `tenant`, `owner`, `approver` and `member`, and `visitor`,
    # who is the one of these that tries the route, or else the owner.
    args: Callable[[Any], list] | None = None
    # The form or the query; or a function of the world that returns it.
    data: Any = None
    # What those who are allowed get, if not a success or a redirect.
    status: int | None = None
    # What members who are not allowed get.
    refusal: int = 403

    def __str__(self):
        return f"{self.method} {self.name} {self.needs}"
