import select
from typing import Any

from django.db.backends.postgresql import base


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        """Pass over pooled connections that the server has closed, without a round trip."""
        while True:
            connection = super().get_new_connection(conn_params)
            if not self.settings_dict["OPTIONS"].get("pool") or _is_quiet(connection.fileno()):
                return connection
            connection.close()
            self.pool.putconn(connection)  # type: ignore[attr-defined]


def _is_quiet(socket: int) -> bool:
    # All that Postgres says to an idle connection is goodbye.
    poll = select.poll()
    poll.register(socket, select.POLLIN)
    return not poll.poll(0)
