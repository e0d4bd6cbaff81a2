"""OpenID Connect. It signs in staff who already exist, and never creates anyone."""

import logging
from typing import Any, NoReturn
from urllib.parse import urlsplit

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialAccount, SocialApp, SocialLogin
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from relayport.console.access import access_of
from relayport.console.staff.changes import ISSUER, staff_users
from relayport_tenants.audit.changes import Staff, record_change
from relayport_tenants.base.conf import Setting

CLIENT_ID: Setting[str] = Setting("RELAYPORT_OIDC_CLIENT_ID", "")
CLIENT_SECRET: Setting[str] = Setting("RELAYPORT_OIDC_CLIENT_SECRET", "")
NAME: Setting[str] = Setting("RELAYPORT_OIDC_NAME", "SSO")
# For a provider that sends no `email_verified`, and whose users cannot choose their own address.
TRUST_EMAIL: Setting[bool] = Setting("RELAYPORT_OIDC_TRUST_EMAIL", False)

PROVIDER_ID = "oidc"

logger = logging.getLogger("relayport.sign_in")


def is_private_channel(url: str) -> bool:
    """The provider's answers are trusted because of the connection that they come over."""
    parts = urlsplit(url)
    return parts.scheme == "https" or parts.hostname in ("127.0.0.1", "localhost")


class StaffOnlyAdapter(DefaultSocialAccountAdapter):
    def list_apps(self, request: HttpRequest, *args: Any, **kwargs: Any) -> list[SocialApp]:
        if not ISSUER.value or kwargs.get("provider") not in (None, PROVIDER_ID, "openid_connect"):
            return []
        app = SocialApp(
            provider="openid_connect",
            provider_id=PROVIDER_ID,
            name=NAME.value,
            client_id=CLIENT_ID.value,
            secret=CLIENT_SECRET.value,
            settings={"server_url": ISSUER.value.rstrip("/"), "oauth_pkce_enabled": True},
        )
        return [app]

    def is_open_for_signup(self, request: HttpRequest, sociallogin: SocialLogin) -> bool:
        return False

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        # allauth can also attach an identity to whoever is signed in. We offer only signing in.
        sociallogin.state["process"] = "login"
        # A subject means something only with its issuer, and the setting can change.
        uid = f"{sociallogin.account.uid}@{ISSUER.value.rstrip('/')}"
        known = SocialAccount.objects.filter(provider=PROVIDER_ID, uid=uid).first()
        account = known or _link(request, sociallogin, uid)
        if not access_of(account.user):
            _refuse(request)
        sociallogin.account, sociallogin.user = account, account.user

    def on_authentication_error(self, request: HttpRequest, provider: Any, **cause: Any) -> None:
        raise ImmediateHttpResponse(failed(request, cause.get("exception") or cause.get("error")))


def failed(request: HttpRequest, cause: object) -> HttpResponse:
    kind = type(cause).__name__ if isinstance(cause, Exception) else str(cause)
    logger.warning("Single sign-on failed: %s", kind)
    message = _("Signing in with %(name)s did not work. Try again, or ask an administrator.")
    messages.error(request, message % {"name": NAME.value})
    return redirect("account_login")


@transaction.atomic
def _link(request: HttpRequest, sociallogin: SocialLogin, uid: str) -> SocialAccount:
    """The first sign-in goes by a verified address; later ones go by the subject alone."""
    emails = [a.email for a in sociallogin.email_addresses if a.verified or TRUST_EMAIL.value]
    users = staff_users().filter(is_active=True)
    matches = list(users.filter(email__iexact=emails[0])) if emails and emails[0].isascii() else []
    issuer = uid[len(sociallogin.account.uid) :]
    linked = SocialAccount.objects.filter(user__in=matches, uid__endswith=issuer)
    if len(matches) != 1 or linked.exists():
        _refuse(request)
    [user] = matches
    by, after = Staff(user.get_username(), "admin"), {"identity": uid}
    record_change(by, "staff.link_identity", record_id=user.pk, after=after)
    return SocialAccount.objects.create(user=user, provider=PROVIDER_ID, uid=uid)


def _refuse(request: HttpRequest) -> NoReturn:
    message = _("That %(name)s account is not one of the staff here. Ask an administrator.")
    messages.error(request, message % {"name": NAME.value})
    raise ImmediateHttpResponse(redirect("account_login"))
