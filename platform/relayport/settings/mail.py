"""Mail settings, in the form that the installed Django reads."""

from typing import Any

import django
from environ import Env

NO_MAIL = "dummymail://"
TIMEOUT_SECONDS = 10


def mail_settings(url: str) -> dict[str, Any]:
    """Django 6.1 deprecates the EMAIL_* settings, and earlier versions know no MAILERS."""
    email = Env.email_url_config(url) | {"EMAIL_TIMEOUT": TIMEOUT_SECONDS}
    if django.VERSION < (6, 1):
        return email
    backend, options = email["EMAIL_BACKEND"], {}
    if backend == Env.EMAIL_SCHEMES["smtp"]:
        options = {
            "host": email["EMAIL_HOST"] or "localhost",
            "port": email["EMAIL_PORT"] or None,
            "username": email["EMAIL_HOST_USER"],
            "password": email["EMAIL_HOST_PASSWORD"],
            "use_tls": email.get("EMAIL_USE_TLS"),
            "use_ssl": email.get("EMAIL_USE_SSL"),
            "timeout": TIMEOUT_SECONDS,
        }
    elif backend == Env.EMAIL_SCHEMES["filemail"]:
        options = {"file_path": email["EMAIL_FILE_PATH"]}
    return {"MAILERS": {"default": {"BACKEND": backend, "OPTIONS": options}}}


def admins(addresses: list[str]) -> list[Any]:
    """Django 5.2 takes only (name, address) pairs, which 6.0 deprecates."""
    return [(address, address) for address in addresses] if django.VERSION < (6, 0) else addresses
