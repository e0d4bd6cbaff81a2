import secrets

from django.db import models
from django.db.models.functions import Now
from django.utils.translation import gettext_lazy as _

from relayport_tenants.models import Member, OAuthClient, Tenant
from relayport_tenants.secrets import CiphertextField, SometimesEncryptedField
from relayport_tools.pipeline.sensitive import for_staff, from_storage


def new_job_id() -> str:
    return f"job_{secrets.token_hex(12)}"


class Job(models.Model):
    class Status(models.TextChoices):
        WAITING = "waiting", _("Waiting for approval")
        QUEUED = "queued", _("Queued")
        RUNNING = "running", _("Running")
        SUCCEEDED = "succeeded", _("Succeeded")
        FAILED = "failed", _("Failed")
        CANCELLED = "cancelled", _("Cancelled")

    UNFINISHED = (Status.QUEUED, Status.RUNNING)
    OPEN = (Status.WAITING, *UNFINISHED)

    job_id = models.CharField(_("job id"), max_length=32, unique=True, default=new_job_id)
    tenant = models.ForeignKey(
        Tenant, models.CASCADE, related_name="jobs", db_index=False, verbose_name=_("tenant")
    )
    tool = models.TextField(_("tool"))
    access = models.CharField(_("access"), max_length=8)
    # A write outside our database cannot be rolled back, so it is never stopped or run again.
    is_external_write = models.BooleanField(default=False)
    # Encrypted, since the worker needs the sensitive ones too. Empty once erased.
    arguments = CiphertextField()

    call_id = models.UUIDField(_("call id"), db_index=True)
    actor = models.JSONField(_("asked by"), null=True)
    approval_id = models.TextField(_("approval"), blank=True)
    idempotency_key = models.TextField(_("idempotency key"), blank=True)
    token_id = models.BigIntegerField(null=True)
    token_name = models.TextField(_("token"))

    status = models.CharField(_("status"), max_length=16, choices=Status, default=Status.QUEUED)
    progress = models.PositiveSmallIntegerField(_("progress (%)"), default=0)
    progress_message = models.TextField(_("doing"), blank=True)
    error_code = models.CharField(_("error code"), max_length=32, blank=True)
    error_message = SometimesEncryptedField(_("error"), blank=True)

    attempt = models.PositiveSmallIntegerField(_("attempt"), default=0)
    # Why the last attempt that was tried again ended. It holds no secret.
    retry_reason = models.TextField(blank=True, db_default="", default="")
    next_attempt_at = models.DateTimeField(db_default=Now())
    lease_until = models.DateTimeField(null=True)
    # The attempt's transaction in Postgres, which a takeover ends to free its locks.
    backend_pid = models.IntegerField(null=True)
    transaction_started_at = models.DateTimeField(null=True)

    created_at = models.DateTimeField(_("created"), db_default=Now())
    started_at = models.DateTimeField(_("started"), null=True)
    finished_at = models.DateTimeField(_("finished"), null=True, db_index=True)

    class Meta:
        verbose_name = _("job")
        verbose_name_plural = _("jobs")
        indexes = [
            models.Index(fields=["tenant", "id"], name="relayport_job_tenant"),
            models.Index(fields=["tenant", "started_at"], name="relayport_job_turn"),
            models.Index(
                fields=["status", "tenant", "id"],
                condition=models.Q(status__in=["queued", "running"]),
                name="relayport_job_unfinished",
            ),
        ]

    def __str__(self) -> str:
        return self.job_id

    @property
    def can_be_cancelled(self) -> bool:
        is_sending = self.is_external_write and self.status == self.Status.RUNNING
        return self.status in self.OPEN and not is_sending

    @property
    def held_request(self) -> "Approval | None":
        """None unless the job is a held write."""
        return getattr(self, "approval", None)

    @property
    def error(self) -> dict[str, str] | None:
        """As the caller gets it, with any secret that it quotes."""
        if not self.error_code:
            return None
        return {"code": self.error_code, "message": from_storage(self.error_message)}

    @property
    def error_for_staff(self) -> dict[str, str] | None:
        if not self.error_code:
            return None
        return {"code": self.error_code, "message": for_staff(self.error_message)}

    def this_attempt(self) -> "models.QuerySet[Job]":
        """The row, for compare-and-set: it matches only while nobody has moved the job on."""
        return Job.objects.filter(pk=self.pk, attempt=self.attempt, status=self.status)


def new_approval_id() -> str:
    return f"apr_{secrets.token_hex(12)}"


class Approval(models.Model):
    """A held write. Its job has the tool, the arguments, who asked and through which client."""

    class Status(models.TextChoices):
        PENDING = "pending", _("Waiting for approval")
        APPROVED = "approved", _("Approved")
        REJECTED = "rejected", _("Rejected")
        WITHDRAWN = "withdrawn", _("Withdrawn")
        EXPIRED = "expired", _("Expired")

    public_id = models.CharField(_("approval"), max_length=32, unique=True, default=new_approval_id)
    tenant = models.ForeignKey(
        Tenant, models.CASCADE, related_name="approvals", verbose_name=_("tenant")
    )
    job = models.OneToOneField(Job, models.CASCADE, related_name="approval")
    # None if a token that holds its writes asked.
    asked_by = models.ForeignKey(Member, models.SET_NULL, null=True, related_name="requests")
    # Set if a client's token asked, since such a token is soon replaced.
    client = models.ForeignKey(OAuthClient, models.SET_NULL, null=True, related_name="+")
    # Who asked for what, so that a request that is still waiting is not made twice.
    fingerprint = models.CharField(max_length=128)
    status = models.CharField(_("status"), max_length=16, choices=Status, default=Status.PENDING)
    decided_by = models.ForeignKey(Member, models.SET_NULL, null=True, related_name="decisions")
    note = models.TextField(_("note"), blank=True)
    created_at = models.DateTimeField(_("created"), db_default=Now())
    expires_at = models.DateTimeField(_("expires"))
    decided_at = models.DateTimeField(_("decided"), null=True)
    # When the approvers are next to be mailed, and when a mail went out to any of them.
    mail_due_at = models.DateTimeField(null=True)
    mailed_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name = _("approval")
        verbose_name_plural = _("approvals")
        constraints = [
            models.UniqueConstraint(
                fields=["tenant", "fingerprint"],
                condition=models.Q(status="pending"),
                name="relayport_one_waiting_request",
            )
        ]

    def __str__(self) -> str:
        return self.public_id


class ResultPage(models.Model):
    """Results are cut into pages when they are stored, so that reading one costs one page."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="pages", db_index=False)
    number = models.PositiveIntegerField()
    result_json = SometimesEncryptedField()

    class Meta:
        verbose_name_plural = _("result pages")
        constraints = [models.UniqueConstraint(fields=["job", "number"], name="relayport_job_page")]

    def __str__(self) -> str:
        return f"{self.job_id}/{self.number}"
