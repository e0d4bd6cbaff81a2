"""Where a host project's users sign in."""

from django.conf import global_settings, settings
from django.urls import NoReverseMatch, is_valid_path, reverse

from relayport_tenants.base.conf import Setting

# A URL or a route's name. By default the project's LOGIN_URL, or else its admin's sign-in page.
LOGIN_URL: Setting[str] = Setting("RELAYPORT_LOGIN_URL", "")


def login_url() -> str:
    """Empty if the project has no sign-in page."""
    if LOGIN_URL.value:
        return LOGIN_URL.value
    if settings.LOGIN_URL != global_settings.LOGIN_URL or is_valid_path(settings.LOGIN_URL):
        return settings.LOGIN_URL
    return first_route("admin:login")


def first_route(*names: str) -> str:
    for name in names:
        try:
            return reverse(name)
        except NoReverseMatch:
            continue
    return ""
