"""The name, logo and colours that `RELAYPORT_THEME` gives the console and the portal."""

import re
from contextlib import suppress
from typing import Any

from django.http import HttpRequest
from django.templatetags.static import static
from django.utils.module_loading import import_string  # noqa: TID251 (the setting names the path)

from relayport_tenants.base.conf import Setting

THEME: Setting[dict[str, Any]] = Setting("RELAYPORT_THEME", {})
DOTTED_PATH = re.compile(r"[A-Za-z_]\w*(\.\w+)+")
CHANNELS = re.compile(r"\d+([\s,]+\d+){2}")


def site_header(request: HttpRequest) -> str:
    return _resolve(THEME.value.get("SITE_HEADER"), request) or "Relayport"


def site_logo(request: HttpRequest) -> str:
    """The setting is a URL, or the name of a static file."""
    logo = str(_resolve(THEME.value.get("SITE_LOGO"), request) or "console/icon.svg")
    return logo if logo.startswith(("/", "https://", "http://", "data:")) else static(logo)


def colors(request: HttpRequest | None) -> dict[str, dict[str, str]]:
    """Only what the setting gives. base.css has the rest."""
    palettes = _resolve(THEME.value.get("COLORS"), request) or {}
    return {
        name: {str(weight): _css(value) for weight, value in _resolve(palette, request).items()}
        for name, palette in palettes.items()
    }


def _resolve(value: Any, request: HttpRequest | None) -> Any:
    """A value may be a function of the request, or the dotted path of one."""
    if isinstance(value, str) and DOTTED_PATH.fullmatch(value):
        with suppress(ImportError):  # A name such as "example.com".
            value = import_string(value)
    return value(request) if callable(value) else value


def _css(color: str) -> str:
    color = color.strip()
    return (
        f"rgb({' '.join(color.replace(',', ' ').split())})" if CHANNELS.fullmatch(color) else color
    )
