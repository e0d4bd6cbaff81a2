"""The `server` extra: the libraries that only the stand-alone server needs."""

from importlib.util import find_spec

from django.core.exceptions import ImproperlyConfigured

# What the extra installs, by the names under which it is imported.
MODULES = ("allauth", "fido2", "granian", "psutil", "qrcode", "requests", "whitenoise")


def missing_modules() -> list[str]:
    return [name for name in MODULES if find_spec(name) is None]


def require_server_extra() -> None:
    """Runs before translations can be loaded."""
    if missing := missing_modules():
        raise ImproperlyConfigured(
            f"This needs Relayport's `server` extra; missing: {', '.join(missing)}.\n"
            "Install relayport[server], or relayport[embedded] to get Postgres and Redis too.\n"
            "Inside your own Django project, use its manage.py instead."
        )
