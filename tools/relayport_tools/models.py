from typing import Self

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Lower, Now
from django.utils.translation import gettext_lazy as _

from relayport_tenants.models import Tenant
from relayport_tenants.secrets import SometimesEncryptedField
from relayport_tools.contract import MAX_IDENTIFIER_LENGTH

TOOL_NAME_LENGTH = 65


class Plan(models.Model):
    """A named set of tools."""

    name = models.CharField(_("name"), max_length=100)
    description = models.CharField(_("description"), max_length=300, blank=True)
    tools = ArrayField(
        models.CharField(max_length=TOOL_NAME_LENGTH),
        verbose_name=_("tools"),
        default=list,
        blank=True,
    )

    class Meta:
        verbose_name = _("plan")
        verbose_name_plural = _("plans")
        constraints = [
            models.UniqueConstraint(
                Lower("name"),
                name="relayport_plan_name",
                violation_error_message=_("Another plan has this name."),
            )
        ]

    def __str__(self) -> str:
        return self.name


class Subscription(models.Model):
    """The plan that a tenant is on. A tenant with none has only the tools switched on for it."""

    tenant = models.OneToOneField(
        Tenant, models.CASCADE, primary_key=True, related_name="subscription"
    )
    plan = models.ForeignKey(Plan, models.PROTECT, related_name="subscriptions")

    class Meta:
        verbose_name_plural = _("plan subscriptions")

    def __str__(self) -> str:
        return str(self.plan)


class ToolSwitch(models.Model):
    """One tenant's departure from its plan for one tool, and who may use that tool."""

    class Before(models.TextChoices):
        PLAN = "plan"
        ON = "on"

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="switches", db_index=False)
    tool = models.CharField(_("tool"), max_length=TOOL_NAME_LENGTH)
    # None follows the plan.
    enabled = models.BooleanField(_("on"), null=True, blank=True)
    # Set while the tool is off by an owner's choice: the position that the owner may go back to.
    before_owner = models.CharField(
        max_length=4, choices=Before, blank=True, default="", db_default=""
    )
    allowed_roles = ArrayField(
        models.CharField(max_length=MAX_IDENTIFIER_LENGTH),
        verbose_name=_("allowed roles"),
        default=list,
        blank=True,
    )
    allowed_departments = ArrayField(
        models.CharField(max_length=MAX_IDENTIFIER_LENGTH),
        verbose_name=_("allowed departments"),
        default=list,
        blank=True,
    )

    class Meta:
        verbose_name_plural = _("tool switches")
        constraints = [
            models.UniqueConstraint(fields=["tenant", "tool"], name="relayport_tool_switch")
        ]

    def __str__(self) -> str:
        return self.tool


class WithdrawnTool(models.Model):
    """A tool that is off for everyone. Plans and switches are kept for when it comes back."""

    tool = models.CharField(_("tool"), max_length=TOOL_NAME_LENGTH, primary_key=True)

    def __str__(self) -> str:
        return self.tool


class IdempotencyKeyQuerySet(models.QuerySet["IdempotencyKey"]):
    def unknown(self) -> Self:
        """External writes for a person to settle. `pending_entry` says who asked for what."""
        return self.filter(status=IdempotencyKey.Status.UNKNOWN)


class IdempotencyKey(models.Model):
    """What became of the write that first carried a key or an approval id."""

    class Status(models.TextChoices):
        DONE = "done", _("Done")
        # The two states below belong to writes outside our database.
        RUNNING = "running", _("Running")
        UNKNOWN = "unknown", _("Outcome unknown")

    # No constraint: it would have every write take a share lock on its tenant's row.
    tenant = models.ForeignKey(
        Tenant,
        models.CASCADE,
        related_name="+",
        db_constraint=False,
        db_index=False,
        verbose_name=_("tenant"),
    )
    key = models.TextField(_("idempotency key"))
    approval_id = models.TextField(_("approval"), db_default="")
    # Above 0 only in stored data that has several writes under one approval.
    approval_repeat = models.PositiveIntegerField(db_default=0)
    fingerprint = models.CharField(max_length=64)
    tool = models.TextField(_("tool"))
    call_id = models.UUIDField(_("call id"))
    status = models.CharField(_("status"), max_length=16, choices=Status, default=Status.DONE)
    # Empty for a success. `result_json` is the reply's body either way.
    error_code = models.CharField(max_length=32, db_default="")
    result_json = SometimesEncryptedField(db_default="")
    # Until an external write is resolved: its audit entry, should its process die before that.
    pending_entry = models.JSONField(null=True)
    lease_until = models.DateTimeField(null=True)
    # Off after a restore, when there is no telling what has been sent since the backup.
    may_resend = models.BooleanField(db_default=True)
    created_at = models.DateTimeField(_("time"), db_default=Now(), db_index=True)

    objects = IdempotencyKeyQuerySet.as_manager()

    class Meta:
        verbose_name = _("idempotency key")
        verbose_name_plural = _("idempotency keys")
        constraints = [
            models.UniqueConstraint(fields=["tenant", "key"], name="relayport_once_per_key"),
            models.UniqueConstraint(
                fields=["tenant", "approval_id", "approval_repeat"],
                condition=~models.Q(approval_id=""),
                name="relayport_once_per_approval",
            ),
        ]
        indexes = [
            models.Index(
                fields=["status"],
                condition=~models.Q(status="done"),
                name="relayport_key_unresolved",
            )
        ]

    def __str__(self) -> str:
        return self.key


class FreedTool(models.Model):
    """A write that a tenant's owner lets members make with no approval."""

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="freed_tools", db_index=False)
    tool = models.CharField(max_length=TOOL_NAME_LENGTH)

    class Meta:
        verbose_name_plural = _("writes that need no approval")
        constraints = [
            models.UniqueConstraint(fields=["tenant", "tool"], name="relayport_freed_tool")
        ]

    def __str__(self) -> str:
        return self.tool
