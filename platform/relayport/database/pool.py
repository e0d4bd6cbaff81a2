from django.db import connection

from relayport_tenants.conf import Setting

# The most connections to Postgres that one web or delivery process opens.
POOL_SIZE: Setting[int] = Setting("RELAYPORT_DATABASE_POOL_SIZE", 24)

KEPT_OPEN = 2
WAIT_SECONDS = 3
# The pool backs off without bound. Giving up early lets the next request try at once.
RECONNECT_SECONDS = 1


def use_connection_pool() -> None:
    """For a process with many threads. The pool opens on first use, so a fork may come between."""
    connection.close()
    connection.settings_dict["OPTIONS"]["pool"] = {
        "min_size": min(KEPT_OPEN, POOL_SIZE.value),
        "max_size": POOL_SIZE.value,
        "timeout": WAIT_SECONDS,
        "reconnect_timeout": RECONNECT_SECONDS,
    }
