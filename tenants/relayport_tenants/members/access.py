"""Whether a member may act at this moment. A host project has its say through a hook."""

from typing import Any

from django.contrib.auth import get_user_model
from django.core import checks
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils.translation import gettext as _

from relayport_tenants.audit.changes import Staff, snapshot
from relayport_tenants.base.conf import Setting
from relayport_tenants.base.errors import Forbidden
from relayport_tenants.members.blocking import is_blocked
from relayport_tenants.members.records import change_member, create_member, is_email_taken
from relayport_tenants.models import Member, Tenant

# A function of a user and a tenant, which returns a member's fields or None.
MEMBER_HOOK: Setting[Any] = Setting("RELAYPORT_MEMBER_HOOK", "")

HOST = Staff("application", "system")


def may_act(member: Member) -> bool:
    """With a hook, `member` is brought up to date, so read its access after this."""
    if not member.active or is_blocked(member.tenant_id, member.actor_id):
        return False
    if not MEMBER_HOOK.value:
        return True
    fields = _ask_host(_user_of(member), member.tenant)
    if fields is not None:
        _keep_up(member, fields)
    return fields is not None


def check_with_host(member_id: int) -> Member | None:
    """For each call: the member as the host has them, or `Forbidden`. None if there is no hook."""
    if not MEMBER_HOOK.value:
        return None
    member = Member.objects.select_related("tenant").filter(pk=member_id).first()
    if member is None or not may_act(member):
        raise Forbidden(_("This person is no longer a member."))
    return member


def member_of_user(request: HttpRequest, tenant: Tenant) -> Member | None:
    """The host's signed-in user as a member who may act, made or updated on the way."""
    user: Any = getattr(request, "user", None)
    if not MEMBER_HOOK.value or (fields := _ask_host(user, tenant)) is None:
        return None
    actor_id = str(user.pk)
    if is_blocked(tenant.pk, actor_id):
        return None
    found = tenant.members.filter(actor_id=actor_id)
    if not found.exists():
        try:
            named = {"name": user.get_username()} | fields
            return create_member(HOST, tenant, actor_id=actor_id, **named)
        except ValidationError:
            # Another of their requests may have made the member since we looked.
            if not found.exists():
                raise
    member = found.filter(active=True).first()
    return member and _keep_up(member, fields)


def _user_of(member: Member) -> Any:
    try:
        user = get_user_model()._default_manager.filter(pk=member.actor_id).first()
    except (ValueError, ValidationError):
        return None
    # "007" would find user 7, who is somebody else.
    return user if user and str(user.pk) == member.actor_id else None


def _ask_host(user: Any, tenant: Tenant) -> dict[str, Any] | None:
    if user is None or not user.is_authenticated or not user.is_active:
        return None
    answer = MEMBER_HOOK.value(user, tenant)
    if answer is None:
        return None
    # A host's users may lack a name, or share an address. Neither should keep them out.
    fields = {name: "" if value is None else value for name, value in answer.items()}
    if "name" in fields:
        fields["name"] = fields["name"] or user.get_username()
    if is_email_taken(tenant.pk, str(user.pk), fields.get("email", "")):
        fields["email"] = ""
    if "active" in fields:
        raise TypeError(f"{MEMBER_HOOK.name} returns None for someone who is out, not `active`.")
    return fields


def _keep_up(member: Member, fields: dict[str, Any]) -> Member:
    return member if snapshot(member, fields) == fields else change_member(HOST, member, **fields)


@checks.register("relayport")
def check_member_hook(**kwargs: Any) -> list[checks.Error]:
    if MEMBER_HOOK.value and not callable(MEMBER_HOOK.value):
        message = f"{MEMBER_HOOK.name} must be a function, set in the project's settings."
        return [checks.Error(message, id="relayport.E021")]
    return []
