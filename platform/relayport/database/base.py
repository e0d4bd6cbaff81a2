"""Django's Postgres backend, tuned for borrowing a pooled connection on every call."""

import select
from datetime import UTC, datetime
from functools import cache
from typing import Any

from django.db.backends.postgresql import base
from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Loader
from psycopg.pq import TransactionStatus


class UtcLoader(Loader):
    """Parses in C; Django's own loader does it in Python, for every row of a page."""

    timezone = UTC

    def load(self, data: Buffer) -> datetime:
        return datetime.fromisoformat(str(data, "ascii"))


@cache
def _with_utc_loader(template: AdaptersMap) -> AdaptersMap:
    adapters = AdaptersMap(template)
    adapters.register_loader("timestamptz", UtcLoader)
    return adapters


class DatabaseWrapper(base.DatabaseWrapper):
    def get_connection_params(self) -> dict[str, Any]:
        parameters = super().get_connection_params()
        if self.timezone is UTC:
            parameters["context"] = _with_utc_loader(parameters["context"])
        return parameters

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        """Pass over pooled connections that the server has closed, without a round trip."""
        while True:
            connection = super().get_new_connection(conn_params)
            if not self.settings_dict["OPTIONS"].get("pool") or _is_quiet(connection.fileno()):
                return connection
            connection.close()
            self.pool.putconn(connection)  # type: ignore[attr-defined]

    def _set_autocommit(self, autocommit: bool) -> None:
        if self.connection.autocommit != autocommit or not self._is_idle():
            super()._set_autocommit(autocommit)  # type: ignore[misc]

    def _commit(self) -> None:
        if self.connection is not None and not self._is_idle():
            super()._commit()  # type: ignore[misc]

    def _is_idle(self) -> bool:
        return self.connection.pgconn.transaction_status == TransactionStatus.IDLE


def _is_quiet(socket: int) -> bool:
    # All that Postgres says to an idle connection is goodbye.
    poll = select.poll()
    poll.register(socket, select.POLLIN)
    return not poll.poll(0)
