"""Stores members, and logs each change. `relayport.members` has the whole use cases."""

from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import ProhibitNullCharactersValidator
from django.db import transaction
from django.db.models import F
from django.utils import timezone
from django.utils.translation import gettext as _

from relayport_tenants.audit.changes import Staff, record_change, snapshot
from relayport_tenants.audit.mentions import STAFF_PREFIX
from relayport_tenants.models import Member, Tenant

EDITABLE = ("name", "email", "role", "department", "access", "active")
# An erased person's block has this in place of the id, followed by a hash.
ERASED_PREFIX = "erased:"


@transaction.atomic
def create_member(by: Staff, tenant: Tenant, *, actor_id: str, **fields: Any) -> Member:
    _refuse_unknown(fields)
    if actor_id.casefold().startswith((STAFF_PREFIX, ERASED_PREFIX)):
        message = _("An actor id cannot start with “staff:” or “erased:”.")
        raise ValidationError({"actor_id": message})
    member = Member(tenant=tenant, actor_id=actor_id, **fields)
    _clean(member)
    _take_turns(tenant.pk)
    if tenant.members.filter(actor_id=actor_id).exists():
        raise ValidationError({"actor_id": _("Another member has this actor id.")})
    _refuse_taken_email(member)
    member.save()
    after = snapshot(member, ("actor_id", *EDITABLE))
    record_change(by, "member.add", tenant=tenant, record_id=member.pk, after=after)
    return member


@transaction.atomic
def change_member(by: Staff, member: Member, **changes: Any) -> Member:
    """If nothing changes, nothing is logged."""
    if changes.pop("actor_id", member.actor_id) != member.actor_id:
        raise ValidationError({"actor_id": _("A member's actor id cannot change.")})
    _refuse_unknown(changes)
    if "email" in changes:
        _take_turns(member.tenant_id)
    stored = Member.objects.select_for_update(no_key=True).filter(pk=member.pk).first()
    if stored is None:
        raise ValidationError(_("There is no such record."))
    was = snapshot(stored, EDITABLE)
    for name, value in changes.items():
        setattr(stored, name, value)
    _clean(stored)
    if changed := [name for name in changes if getattr(stored, name) != was[name]]:
        if stored.email.lower() != was["email"].lower():
            _refuse_taken_email(stored)
            # Whoever reads the old address may hold a link, or have used one.
            stored.session_number += bool(was["email"])
        stored.save(update_fields=[*changed, "session_number"])
        # Erasure finds the entry by the actor id.
        before = {"actor_id": stored.actor_id} | {name: was[name] for name in changed}
        after = snapshot(stored, before)
        tenant = member.tenant
        record_change(
            by, "member.update", tenant=tenant, record_id=member.pk, before=before, after=after
        )
    member.refresh_from_db()
    return member


def end_sign_ins(member: Member) -> None:
    """End the member's sessions, links and tokens. Letting them in again revives none."""
    Member.objects.filter(pk=member.pk).update(session_number=F("session_number") + 1)
    member.tokens.filter(revoked_at=None).update(revoked_at=timezone.now())
    member.refresh_from_db(fields=["session_number"])


def is_email_taken(tenant_id: int, actor_id: str, email: str) -> bool:
    others = Member.objects.filter(tenant_id=tenant_id).exclude(actor_id=actor_id)
    return bool(email) and others.filter(email__iexact=email).exists()


def _clean(member: Member) -> None:
    """Values from a host's code have passed no form."""
    for name in ("email", "role", "department"):
        setattr(member, name, getattr(member, name) or "")
    member.clean_fields()
    for name, value in snapshot(member, ("actor_id", *EDITABLE)).items():
        if "\0" in str(value):
            raise ValidationError({name: ProhibitNullCharactersValidator.message})


def _refuse_taken_email(member: Member) -> None:
    if is_email_taken(member.tenant_id, member.actor_id, member.email):
        raise ValidationError({"email": _("Another member has this email address.")})


def _refuse_unknown(fields: dict[str, Any]) -> None:
    if unknown := sorted(fields.keys() - set(EDITABLE)):
        raise ValidationError(dict.fromkeys(unknown, _("There is no such field.")))


def _take_turns(tenant_id: int) -> None:
    """So that two changes at once cannot give two members one id or address."""
    list(Tenant.objects.select_for_update(no_key=True).filter(pk=tenant_id).values_list("pk"))
