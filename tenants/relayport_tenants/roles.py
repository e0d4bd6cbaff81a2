"""The unprivileged Postgres role that tools run as."""

from django.db.backends.base.base import BaseDatabaseWrapper

ROLE = "relayport_tool"


def tool_role(db: BaseDatabaseWrapper) -> str:
    """A plain identifier, safe to put in SQL as it is."""
    return ROLE


# A statement: take on the role until the transaction, or the savepoint, ends.
TAKE_TOOL_ROLE = f"SELECT set_config('role', '{ROLE}', true)"
