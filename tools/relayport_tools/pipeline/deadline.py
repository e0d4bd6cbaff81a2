"""Hold a tool's SQL to the deadline of its call."""

import time
from collections.abc import Callable
from typing import Any

from relayport_tools.authoring.calls import Call

# How far `statement_timeout` may lag behind the deadline before it is worth a trip to lower it.
SLACK_SECONDS = 0.5


def milliseconds_until(deadline: float) -> int:
    return max(1, round((deadline - time.monotonic()) * 1000))


class DeadlineKeeper:
    """An execute wrapper. `statement_timeout` is per statement, so it shrinks as time passes."""

    def __init__(self, call: Call, timeout_set_at: float = 0) -> None:
        self._call = call
        self._timeout_set_at = timeout_set_at

    def __call__(
        self, execute: Callable[..., Any], sql: Any, params: Any, many: bool, context: Any
    ) -> Any:
        # A failed transaction accepts a rollback and nothing else.
        if not str(sql).startswith("ROLLBACK"):
            self._call.check_deadline()
            if time.monotonic() - self._timeout_set_at > SLACK_SECONDS:
                self._timeout_set_at = time.monotonic()
                timeout = milliseconds_until(self._call.deadline)
                database = context["connection"]
                with database.wrap_database_errors:
                    database.connection.execute(f"SET LOCAL statement_timeout = {timeout}")
        return execute(sql, params, many, context)
