"""The TOTP second factor, and the gate that no signed-in request gets round."""

from typing import Any

from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.models import Authenticator
from django.contrib.auth import logout
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect

from relayport_tenants import secrets
from relayport_tenants.base.conf import Setting
from relayport_tenants.credentials import rekeying

REQUIRED: Setting[bool] = Setting("RELAYPORT_REQUIRE_SECOND_FACTOR", False)

# The id of the authenticator that this session has passed.
SESSION_KEY = "relayport_second_factor"
OPEN_DURING_SETUP = {"mfa_activate_totp", "account_reauthenticate", "relayport:logout"}


class EncryptingAdapter(DefaultMFAAdapter):
    def get_totp_issuer(self) -> str:
        return f"Relayport {self.request.get_host().partition(':')[0]}"

    def encrypt(self, text: str) -> str:
        return secrets.encrypt(text)

    def decrypt(self, encrypted_text: str) -> str:
        return secrets.decrypt(encrypted_text)

    def can_delete_authenticator(self, authenticator: Authenticator) -> bool:
        return not REQUIRED.value


def register_secrets() -> None:
    """Have `relayport keys rotate` cover TOTP secrets and the seeds of recovery codes."""
    rekeying.OTHER_COLUMNS += [
        rekeying.SecretColumn(Authenticator, "data", key) for key in ("secret", "seed")
    ]


def authenticator_id(user: Any) -> int | None:
    apps = Authenticator.objects.filter(user=user, type=Authenticator.Type.TOTP)
    return apps.values_list("pk", flat=True).first()


def mark_passed(request: HttpRequest) -> None:
    request.session[SESSION_KEY] = authenticator_id(request.user)


def must_set_up(request: HttpRequest) -> bool:
    return REQUIRED.value and request.session.get(SESSION_KEY) is None


def gate(request: HttpRequest) -> HttpResponseBase | None:
    """Judges the session, not the way in: one from any other sign-in view ends here, and so does
    one from before the second factor was added or reset."""
    if authenticator_id(request.user) != request.session.get(SESSION_KEY):
        logout(request)
        return redirect_to_login(request.get_full_path(), "account_login")
    assert request.resolver_match is not None
    is_open = request.resolver_match.view_name in OPEN_DURING_SETUP
    if must_set_up(request) and not is_open:
        return redirect("mfa_activate_totp")
    return None
