"""What the environment must hold. Runs before translations can be loaded."""

import logging
import os
from collections.abc import Callable, Iterator
from functools import partial
from zoneinfo import ZoneInfo

from cryptography.fernet import Fernet
from django.core.exceptions import ImproperlyConfigured
from environ import Env

from relayport.settings.services import database
from relayport_tenants.base.redis_client import connection_options
from relayport_tenants.base.service_urls import split_service_url

REQUIRED = (
    "SECRET_KEY",
    "RELAYPORT_ENCRYPTION_KEYS",
    "RELAYPORT_AUDIT_KEY",
    "DATABASE_URL",
    "REDIS_URL",
)
URL_READERS: dict[str, Callable[[str], object]] = {
    "DATABASE_URL": database,
    "REDIS_URL": connection_options,
    "EMAIL_URL": partial(split_service_url, "EMAIL_URL", schemes=tuple(Env.EMAIL_SCHEMES)),
    "RELAYPORT_PUBLIC_URL": partial(
        split_service_url, "RELAYPORT_PUBLIC_URL", schemes=("https", "http")
    ),
}
SHORTEST_SECRET_KEY = 32


def refuse_unfit_environment() -> None:
    if faults := list(_faults()):
        raise ImproperlyConfigured(
            "Relayport cannot start:\n"
            + "".join(f"- {fault}\n" for fault in faults)
            + "`relayport secrets` prints new secrets. "
            + "To run on one machine with no settings at all, use `relayport up`."
        )


def _faults() -> Iterator[str]:
    """Names variables but never quotes one, since it may be a secret."""
    given = {name: value for name, value in os.environ.items() if value.strip(", ")}
    yield from (f"{name} is not set." for name in REQUIRED if name not in given)
    if "RELAYPORT_PUBLIC_URL" not in given and "ALLOWED_HOSTS" not in given:
        yield "Neither RELAYPORT_PUBLIC_URL nor ALLOWED_HOSTS is set."
    if "SECRET_KEY" in given and len(given["SECRET_KEY"]) < SHORTEST_SECRET_KEY:
        yield f"SECRET_KEY must have at least {SHORTEST_SECRET_KEY} characters."
    for name in ("RELAYPORT_ENCRYPTION_KEYS", "RELAYPORT_AUDIT_KEY"):
        if not all(map(_is_key, given.get(name, "").replace(",", " ").split())):
            yield f"{name}: a key must be 32 bytes in URL-safe base64."
    for name, read in URL_READERS.items():
        try:
            if name in given:
                read(given[name])
        except ImproperlyConfigured as error:
            yield str(error)
    if not given.get("RELAYPORT_TRUSTED_PROXIES", "0").strip().isdecimal():
        yield "RELAYPORT_TRUSTED_PROXIES must be the number of proxies, such as 1."
    if given.get("RELAYPORT_LOG_LEVEL", "INFO").upper() not in logging.getLevelNamesMapping():
        yield "RELAYPORT_LOG_LEVEL must be DEBUG, INFO, WARNING or ERROR."
    if given.get("RELAYPORT_LOG_FORMAT", "json").lower() not in ("json", "text"):
        yield "RELAYPORT_LOG_FORMAT must be json or text."
    try:
        ZoneInfo(given.get("TIME_ZONE", "UTC"))
    except (KeyError, ValueError):
        yield "TIME_ZONE must be a name such as Asia/Taipei."


def _is_key(text: str) -> bool:
    try:
        Fernet(text)
    except ValueError:
        return False
    return True
