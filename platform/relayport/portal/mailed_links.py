"""Mails a sign-in link to a member who asks, and tells the asker nothing of who is a member."""

import hashlib
import logging
import threading
import time

from django.core.mail import EmailMessage
from django.db.models.functions import Now
from django.http import HttpRequest
from django.utils.translation import gettext as _

from relayport.console import theme
from relayport.portal.links import LINK_LIFETIME, sign_in_link
from relayport_tenants.base.client_address import client_network
from relayport_tenants.base.public_url import absolute_url
from relayport_tenants.base.rate_limits import take_permit
from relayport_tenants.members.access import may_act
from relayport_tenants.models import Member

logger = logging.getLogger(__name__)

PER_NETWORK_PER_MINUTE = 10
PER_ADDRESS_PER_MINUTE = 3
# Bounds the mail that a stranger can cause one person in a link's lifetime.
MAX_LIVE_LINKS = 10
# Every answer takes this long, which is far longer than making a link does.
ANSWER_SECONDS = 0.3


def mail_link(request: HttpRequest, slug: str, address: str, next: str) -> None:
    """Raises `RateLimited`, alike for known and unknown addresses."""
    asked = hashlib.sha256(f"{slug} {address.lower()}".encode()).hexdigest()
    take_permit(f"sign-in-link/network/{client_network(request)}", PER_NETWORK_PER_MINUTE)
    take_permit(f"sign-in-link/address/{asked}", PER_ADDRESS_PER_MINUTE)
    answer_at = time.monotonic() + ANSWER_SECONDS
    members = Member.objects.filter(tenant__slug=slug, email__iexact=address)
    mails = [
        _write_mail(request, member, next)
        for member in members.select_related("tenant")
        if may_act(member) and _live_links(member) < MAX_LIVE_LINKS
    ]
    # The mail server's delay, or its refusal, would show that the address is a member's.
    threading.Thread(target=_send, args=[mails], daemon=True).start()
    time.sleep(max(0, answer_at - time.monotonic()))


def _live_links(member: Member) -> int:
    return member.sign_in_links.filter(
        used_at=None, expires_at__gt=Now(), session_number=member.session_number
    ).count()


def _write_mail(request: HttpRequest, member: Member, next: str) -> EmailMessage:
    values = {
        "site": " ".join(str(theme.site_header(request)).split()),
        "name": member.name,
        "tenant": member.tenant.name,
        "url": absolute_url(sign_in_link(member, next)),
        "minutes": LINK_LIFETIME.seconds // 60,
    }
    body = _(
        "Open this link to sign in to %(tenant)s as %(name)s:\n\n%(url)s\n\n"
        "It works once, within %(minutes)d minutes. If you did not ask for it, ignore this mail."
    )
    return EmailMessage(_("Sign in to %(site)s") % values, body % values, to=[member.email])


def _send(mails: list[EmailMessage]) -> None:
    for mail in mails:
        try:
            mail.send()
        except Exception as error:
            # The server's words may quote the address or the link.
            logger.error("A sign-in link could not be mailed: %s", type(error).__name__)
