"""Who is signed in to a tenant's portal.

Each tenant has its own entry in Django's session, beside that of staff or a host's user.
"""

import time
from datetime import timedelta

from django.http import HttpRequest
from django.middleware.csrf import rotate_token

from relayport_tenants.members.access import may_act, member_of_user
from relayport_tenants.models import Member, Tenant

SESSION_LIFETIME = timedelta(hours=12)


def current_member(request: HttpRequest, tenant: Tenant) -> Member | None:
    if member := _signed_in_by_link(request, tenant):
        return member
    member = member_of_user(request, tenant)
    return member if member and member.tenant_id == tenant.pk and may_act(member) else None


def start_session(request: HttpRequest, member: Member) -> None:
    request.session.cycle_key()
    rotate_token(request)
    request.session[_key(member.tenant)] = [member.pk, member.session_number, time.time()]


def end_session(request: HttpRequest, tenant: Tenant) -> None:
    request.session.pop(_key(tenant), None)


def has_own_session(request: HttpRequest, tenant: Tenant) -> bool:
    """False for a member who is known through the host's session, which is not ours to end."""
    return _key(tenant) in request.session


def _signed_in_by_link(request: HttpRequest, tenant: Tenant) -> Member | None:
    if not has_own_session(request, tenant):
        return None
    pk, number, started = request.session[_key(tenant)]
    member = tenant.members.filter(pk=pk, session_number=number).first()
    if member and time.time() - started < SESSION_LIFETIME.total_seconds() and may_act(member):
        return member
    end_session(request, tenant)
    return None


def _key(tenant: Tenant) -> str:
    return f"relayport_member_{tenant.pk}"
