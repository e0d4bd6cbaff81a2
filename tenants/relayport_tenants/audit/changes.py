"""The log of changes by staff. Use cases call `record_change` in their own transaction."""

import getpass
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import orjson
from django.db.models import Model

from relayport_tenants.audit.models import OK, AuditEntry
from relayport_tenants.base.redaction.rule import Rule, Secrets
from relayport_tenants.models import Member, Tenant


@dataclass(frozen=True)
class Staff:
    """Who makes a change, and through what."""

    name: str
    channel: Literal["admin", "api", "cli", "system", "portal"]
    # The actor id of a tenant's own member, who is not staff but makes changes in the portal.
    member_id: str = ""

    @classmethod
    def for_member(cls, member: Member) -> "Staff":
        return cls(member.name, "portal", member.actor_id)

    @classmethod
    def at_command_line(cls) -> "Staff":
        return cls(getpass.getuser(), "cli")

    @property
    def actor_id(self) -> str:
        return self.member_id or f"staff:{self.name}"


SYSTEM = Staff("relayport", "system")


def snapshot(record: Model, fields: Iterable[str]) -> dict[str, Any]:
    """The named fields, for `before` and `after`. Name no field that holds a secret."""
    return {field: getattr(record, field) for field in fields}


def change_entry(
    by: Staff,
    action: str,
    *,
    tenant: Tenant | None = None,
    record_id: object = "",
    before: Mapping[str, Any] | None = None,
    after: Mapping[str, Any] | None = None,
) -> AuditEntry:
    """An unsaved entry, for use cases that log many changes with one `bulk_create`."""
    return AuditEntry(
        tenant=tenant,
        tenant_slug=tenant.slug if tenant else "",
        kind=AuditEntry.Kind.STAFF,
        tool=action,
        transport=by.channel,
        record_id=str(record_id),
        outcome=OK,
        actor_id=by.actor_id,
        actor_json=orjson.dumps({"id": by.actor_id, "name": by.name}).decode(),
        arguments_json=_change_json(before, after),
    )


def _change_json(before: Mapping[str, Any] | None, after: Mapping[str, Any] | None) -> str:
    """Use cases log no field that is a secret, but staff may type one into a URL or a note."""
    change = {"before": before, "after": after}
    secrets = Secrets(Rule(not_sensitive=[*(before or ()), *(after or ())]))
    secrets.find(change)
    return orjson.dumps(secrets.redact(change) if secrets else change, default=str).decode()


def record_change(by: Staff, action: str, **change: Any) -> AuditEntry:
    """Log one change; takes the arguments of `change_entry`."""
    entry = change_entry(by, action, **change)
    entry.save()
    return entry


def apply_change(
    by: Staff, action: str, record: Model, changes: Mapping[str, Any], *, tenant: Tenant | None
) -> None:
    """Validate, save and log new values for some fields. If nothing changes, nothing is logged."""
    stored = type(record)._default_manager.select_for_update(no_key=True).get(pk=record.pk)
    changed = {name: value for name, value in changes.items() if getattr(stored, name) != value}
    for name, value in changes.items():
        setattr(record, name, value)
    if not changed:
        return
    record.full_clean()
    record.save(update_fields=changed)
    before = snapshot(stored, changed)
    record_change(by, action, tenant=tenant, record_id=record.pk, before=before, after=changed)
