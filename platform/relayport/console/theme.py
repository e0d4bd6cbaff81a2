"""The name and colours that `RELAYPORT_THEME` gives the console."""

from typing import Any

from django.http import HttpRequest

from relayport_tenants.base.conf import Setting

THEME: Setting[dict[str, Any]] = Setting("RELAYPORT_THEME", {})


def site_header(request: HttpRequest) -> str:
    return THEME.value.get("SITE_HEADER") or "Relayport"


def colors() -> dict[str, dict[str, str]]:
    return THEME.value.get("COLORS", {})
