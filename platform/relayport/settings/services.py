"""Turns the addresses of Postgres and Redis into Django settings, or says why they cannot work."""

import os
from typing import Any
from urllib.parse import parse_qsl, quote

import environ
from django.core.exceptions import ImproperlyConfigured
from psycopg.pq import Conninfo

from relayport_tenants.base.redis_client import connection_options
from relayport_tenants.base.service_urls import split_service_url, unknown_option

CONNECT_SECONDS = 3
MAX_NAME_LENGTH = 63

# Hosting platforms add these. Our pool keeps and checks connections whatever they say.
POOL_OPTIONS = ("conn_max_age", "conn_health_checks", "disable_server_side_cursors")
# libpq would refuse a wrong value only on connecting, which looks like an outage.
NUMBER_OPTIONS = (
    "connect_timeout",
    "keepalives",
    "keepalives_count",
    "keepalives_idle",
    "keepalives_interval",
    "port",
    "tcp_user_timeout",
)
FILE_OPTIONS = ("sslcert", "sslkey", "sslrootcert")
_NEED = ("disable", "prefer", "require")
CHOICE_OPTIONS = {
    "channel_binding": _NEED,
    "gssencmode": _NEED,
    "sslmode": (*_NEED, "allow", "verify-ca", "verify-full"),
    "target_session_attrs": ("any", "read-write", "primary"),
}


def database(url: str) -> dict[str, Any]:
    """Keeps no state in a session, so that PgBouncer may run in transaction mode.

    Django's own defaults already bind on the client and prepare no statements.
    """
    parts = split_service_url("DATABASE_URL", url, ("postgres", "postgresql"))
    config = (
        environ.Env.db_url_config(url, engine="relayport.server.database") if parts.path else {}
    )
    for name, value in parse_qsl(parts.query):
        if name.lower() in POOL_OPTIONS:
            config.pop(name.upper(), None)
        else:
            _check_libpq_option(name, value)
    options = config.get("OPTIONS", {})
    if len(config.get("NAME", "")) > MAX_NAME_LENGTH or not (
        config.get("NAME") or "service" in options
    ):
        raise ImproperlyConfigured(
            f"DATABASE_URL must end in a database's name, of at most {MAX_NAME_LENGTH} characters."
        )
    config["OPTIONS"] = {"connect_timeout": CONNECT_SECONDS, **options}
    return {**config, "DISABLE_SERVER_SIDE_CURSORS": True}


def _check_libpq_option(name: str, value: str) -> None:
    if name not in {option.keyword.decode() for option in Conninfo.get_defaults()}:
        advice = "It takes libpq's connection parameters, such as sslmode."
        raise unknown_option("DATABASE_URL", name, advice)
    if name in NUMBER_OPTIONS and not value.isdecimal():
        expected = "a whole number"
    elif name in FILE_OPTIONS and value != "system" and not os.access(value, os.R_OK):
        expected = "a readable file"
    elif name in CHOICE_OPTIONS and value not in CHOICE_OPTIONS[name]:
        expected = f"one of {', '.join(CHOICE_OPTIONS[name])}"
    else:
        return
    raise ImproperlyConfigured(f"DATABASE_URL: {name} must be {expected}.")


def broker(url: str) -> tuple[str, dict[str, Any] | None, dict[str, Any]]:
    """Celery's URL, TLS options and transport options.

    Given the URL as it is, Celery would accept any certificate, crash on most options, and take
    a semicolon in the password for the start of a second server.
    """
    options = connection_options(url)
    scheme = "rediss" if options.pop("ssl") else "redis"
    user, password = (quote(options.pop(name) or "", safe="") for name in ("username", "password"))
    login = f"{user}:{password}@" if user or password else ""
    host = options.pop("host")
    host = f"[{host}]" if ":" in host else host
    address = f"{scheme}://{login}{host}:{options.pop('port')}/{options.pop('db')}"
    tls = {name: options.pop(name) for name in list(options) if name.startswith("ssl_")}
    return address, tls or None, options
