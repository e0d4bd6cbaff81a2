"""The unprivileged Postgres role that tools run as."""

from django.db.backends.base.base import BaseDatabaseWrapper

ROLE = "relayport_tool"


def tool_role(db: BaseDatabaseWrapper) -> str:
    """A plain identifier, safe to put in SQL as it is."""
    return ROLE
