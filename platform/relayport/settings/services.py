"""Turns the addresses of Postgres and Redis into Django settings."""

from typing import Any

import environ

CONNECT_SECONDS = 3


def database(url: str) -> dict[str, Any]:
    """Keeps no state in a session, so that PgBouncer may run in transaction mode.

    Django's own defaults already bind on the client and prepare no statements.
    """
    config = environ.Env.db_url_config(url, engine="relayport.database")
    config["OPTIONS"] = {"connect_timeout": CONNECT_SECONDS, **config.get("OPTIONS", {})}
    return {**config, "DISABLE_SERVER_SIDE_CURSORS": True}
