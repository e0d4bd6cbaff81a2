"""Reads REDIS_URL for every client of ours, Celery included, so that all trust the same servers."""

import math
import os
import ssl
from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl, unquote

import redis
from django.core.exceptions import ImproperlyConfigured
from redis.backoff import NoBackoff
from redis.retry import Retry

from relayport_tenants.base.service_urls import split_service_url, unknown_option

DEFAULT_PORT = 6379
# More than a process has threads: past this number the library fails rather than waits.
MAX_CONNECTIONS = 10_000
TIMEOUTS = ("socket_timeout", "socket_connect_timeout")

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_VERIFY_MODES = {
    "required": ssl.CERT_REQUIRED,
    "optional": ssl.CERT_OPTIONAL,
    "none": ssl.CERT_NONE,
}


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ValueError
    return int(text)


def _seconds(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError
    return float(text)


def _path(text: str) -> str:
    if not os.access(text, os.R_OK):
        raise ValueError
    return text


_BOOLEAN = (lambda text: _BOOLEANS[text.lower()], "true or false")
_OPTIONS: dict[str, tuple[Callable[[str], Any], str]] = {
    "db": (_count, "a whole number"),
    "client_name": (str, "text"),
    "health_check_interval": (_count, "a whole number"),
    "retry_on_timeout": _BOOLEAN,
    "socket_keepalive": _BOOLEAN,
    **dict.fromkeys(TIMEOUTS, (_seconds, "a number of seconds")),
    "ssl_ca_certs": (_path, "a readable file"),
    "ssl_ca_path": (_path, "a readable folder"),
    "ssl_certfile": (_path, "a readable file"),
    "ssl_keyfile": (_path, "a readable file"),
    # Celery spells these CERT_REQUIRED and so on.
    "ssl_cert_reqs": (
        lambda text: _VERIFY_MODES[text.lower().removeprefix("cert_")],
        "required or none",
    ),
    "ssl_check_hostname": _BOOLEAN,
}


def connection_options(url: str) -> dict[str, Any]:
    """Arguments for `redis.Redis`. Raises `ImproperlyConfigured` for what would not work."""
    parts = split_service_url("REDIS_URL", url, ("redis", "rediss"))
    database = parts.path.strip("/") or "0"
    if not database.isdecimal():
        raise ImproperlyConfigured("REDIS_URL: the path must be a database's number, such as /0.")
    options: dict[str, Any] = {
        "host": parts.hostname or "localhost",
        "port": parts.port or DEFAULT_PORT,
        "username": unquote(parts.username or "") or None,
        "password": unquote(parts.password or "") or None,
        "db": int(database),
        "ssl": parts.scheme == "rediss",
    }
    for name, text in parse_qsl(parts.query):
        if name not in _OPTIONS:
            raise unknown_option("REDIS_URL", name, f"It takes {', '.join(_OPTIONS)}.")
        if name.startswith("ssl_") and not options["ssl"]:
            raise ImproperlyConfigured(f"REDIS_URL: {name} needs rediss://.")
        read, expected = _OPTIONS[name]
        try:
            options[name] = read(text)
        except (KeyError, ValueError):
            raise ImproperlyConfigured(f"REDIS_URL: {name} must be {expected}.") from None
    if options["ssl"]:
        verifies = options.setdefault("ssl_cert_reqs", ssl.CERT_REQUIRED) != ssl.CERT_NONE
        options["ssl_check_hostname"] = verifies and options.get("ssl_check_hostname", True)
    return options


def connect(url: str, timeout: float) -> redis.Redis:
    """A client that tries once, and waits at most `timeout` seconds for each answer."""
    options = connection_options(url)
    options |= {name: min(options.get(name, timeout), timeout) for name in TIMEOUTS}
    options.pop("retry_on_timeout", None)
    return redis.Redis(**options, retry=Retry(NoBackoff(), 0), max_connections=MAX_CONNECTIONS)
