import uuid
from typing import Any

import orjson
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.utils.translation import gettext_lazy as _

from relayport_tenants.models import Tenant

OK = "ok"
REPLAYED = "replayed"


class AuditEntry(models.Model):
    """One thing that happened. A database trigger allows only sealing, erasing and retention."""

    class Kind(models.TextChoices):
        CALL = "call", _("Call")
        JOB = "job", _("Job")
        STAFF = "staff", _("Staff change")
        ERASURE = "erasure", _("Erasure")

    # The fixed part. There is no foreign key constraint: the log outlives its tenant.
    tenant = models.ForeignKey(
        Tenant,
        models.DO_NOTHING,
        db_constraint=False,
        db_index=False,
        null=True,
        related_name="+",
        verbose_name=_("tenant"),
    )
    tenant_slug = models.CharField(_("tenant"), max_length=63, db_default="")
    call_id = models.UUIDField(_("call id"), default=uuid.uuid4)
    at = models.DateTimeField(_("time"), db_default=Now())
    kind = models.CharField(_("kind"), max_length=16, choices=Kind)
    # For a staff change, the action, such as `token.revoke`.
    tool = models.TextField(_("tool"))
    access = models.CharField(_("access"), max_length=8, db_default="")
    transport = models.CharField(_("channel"), max_length=16, db_default="")
    token_id = models.BigIntegerField(_("token id"), null=True)
    token_name = models.TextField(_("token"), db_default="")
    approval_id = models.TextField(_("approval"), db_default="")
    idempotency_key = models.TextField(_("idempotency key"), db_default="")
    record_id = models.TextField(_("record"), db_default="")
    outcome = models.CharField(_("outcome"), max_length=32)
    duration_ms = models.IntegerField(_("duration (ms)"), db_default=0)
    # Above 1 when a flood of refusals was counted rather than stored singly.
    occurrences = models.IntegerField(_("occurrences"), db_default=1)

    # The erasable part. JSON is kept as text, so the bytes that were sealed can be read back.
    salt = models.UUIDField(null=True, db_default=models.Func(function="gen_random_uuid"))
    actor_id = models.TextField(_("actor id"), db_default="")
    actor_json = models.TextField(db_default="")
    arguments_json = models.TextField(db_default="")
    result_json = models.TextField(db_default="")

    class Meta:
        verbose_name = _("audit entry")
        verbose_name_plural = _("audit log")
        # Every call pays for these, so those that only some entries need are partial.
        indexes = [
            models.Index(fields=["tenant", "at", "id"], name="relayport_audit_tenant"),
            models.Index(fields=["at", "id"], name="relayport_audit_time"),
            models.Index(
                fields=["approval_id"],
                condition=~Q(approval_id=""),
                name="relayport_audit_approval",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.tool} {self.outcome}"

    @property
    def actor(self) -> dict[str, str] | None:
        return _decode(self.actor_json)

    @property
    def arguments(self) -> Any:
        return _decode(self.arguments_json)

    @property
    def result(self) -> Any:
        return _decode(self.result_json)


def _decode(text: str) -> Any:
    return orjson.loads(text) if text else None
