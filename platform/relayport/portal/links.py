"""The portal's addresses, and the one-time links that sign a member in."""

import re
import secrets
from datetime import timedelta
from urllib.parse import unquote

from django.core.exceptions import ValidationError
from django.db.models.functions import Now
from django.urls import reverse
from django.utils.http import urlencode
from django.utils.translation import gettext as _

from relayport.portal.models import SignInLink
from relayport_tenants.members.access import may_act
from relayport_tenants.models import Member
from relayport_tenants.secrets import hash_secret

LINK_LIFETIME = timedelta(minutes=15)
# It has to fit in a cookie.
MAX_NEXT_LENGTH = 2800
PRINTABLE = re.compile(r"[!-~]+")


class DeadLink(Exception):
    """Its message tells the person why."""


def portal_url(name: str, slug: str, *arguments: object) -> str:
    return reverse(f"relayport-portal:{name}", args=[slug, *arguments])


def is_authorization(slug: str, address: str) -> bool:
    mount = portal_url("home", slug).removesuffix(f"portal/{slug}/")
    return address.partition("?")[0].removesuffix("/") == f"{mount}oauth/authorize"


def is_own_address(slug: str, address: str) -> bool:
    """Whether it is a path in this tenant's portal, or the consent page."""
    if len(address) > MAX_NEXT_LENGTH or not PRINTABLE.fullmatch(address):
        return False
    path = unquote(re.split("[?#]", address)[0])
    if "\\" in path or ".." in path.split("/"):
        return False
    return address.startswith(portal_url("home", slug)) or is_authorization(slug, address)


def sign_in_link(member: Member, next: str = "") -> str:
    """A path that signs the member in, once, and then leads to `next`."""
    slug = member.tenant.slug
    if next and not is_own_address(slug, next):
        message = _("Give a path in this tenant's portal, or that of the consent page.")
        raise ValidationError({"next": message})
    if not may_act(member):
        raise ValidationError(_("This person may not sign in."))
    secret = secrets.token_urlsafe(32)
    SignInLink.objects.create(
        member=member,
        secret_hash=hash_secret(secret),
        session_number=member.session_number,
        next=next,
        expires_at=Now() + LINK_LIFETIME,
    )
    # In the query, since logs hold paths.
    return f"{portal_url('link', slug)}?{urlencode({'secret': secret})}"


def find_link(slug: str, secret: str) -> SignInLink:
    """The link, if it would sign its member in now. Raises `DeadLink`."""
    link = (
        SignInLink.objects.filter(secret_hash=hash_secret(secret), member__tenant__slug=slug)
        .select_related("member__tenant")
        .annotate(now=Now())
        .first()
    )
    if link is None:
        raise DeadLink(_("This link is not valid, or has expired."))
    if link.used_at:
        raise DeadLink(_("This link has already been used."))
    if link.expires_at <= link.now:
        raise DeadLink(_("This link has expired."))
    if link.session_number != link.member.session_number or not may_act(link.member):
        raise DeadLink(_("This link is not valid, or has expired."))
    return link


def use_link(slug: str, secret: str) -> SignInLink:
    link = find_link(slug, secret)
    if not SignInLink.objects.filter(pk=link.pk, used_at=None).update(used_at=Now()):
        raise DeadLink(_("This link has already been used."))
    return link
