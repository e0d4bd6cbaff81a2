"""Checks the URL of a service without ever quoting it, since it holds a password."""

import re
from urllib.parse import SplitResult, urlsplit

from django.core.exceptions import ImproperlyConfigured


def split_service_url(name: str, url: str, schemes: tuple[str, ...]) -> SplitResult:
    """Runs before translations can be loaded."""
    try:
        parts = urlsplit(url)
        # An unescaped / ? or # in a password ends the host early, and the rest of the password
        # would be quoted in every connection error.
        stray_at = "@" in parts.path or ("@" in parts.query and parts.netloc and not parts.path)
        if parts.scheme in schemes and parts.port != 0 and not stray_at and "#" not in url:
            (parts.hostname or "").encode("idna")
            return parts
    except ValueError:
        pass
    raise ImproperlyConfigured(
        f"{name} must be a valid URL that starts with {':// or '.join(schemes)}://, "
        "with any / ? # or @ in its password percent-encoded."
    )


def unknown_option(name: str, option: str, advice: str) -> ImproperlyConfigured:
    shown = f" {option}" if re.fullmatch(r"[A-Za-z_]{1,40}", option) else ""
    return ImproperlyConfigured(f"{name} has the unsupported option{shown}. {advice}")
