from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from relayport_tenants.models import Tenant


class Role(models.TextChoices):
    ADMIN = "admin", _("Admin")
    SUPPORT = "support", _("Support")
    AUDITOR = "auditor", _("Auditor")


class RoleAssignment(models.Model):
    """A role, over every tenant or over some. People and API keys hold one alike."""

    role = models.CharField(_("role"), max_length=16, choices=Role)
    # A flag of its own, so that deleting the last listed tenant does not open up all the others.
    all_tenants = models.BooleanField(
        _("all tenants"), default=True, help_text=_("Includes tenants that are added later.")
    )
    tenants = models.ManyToManyField(
        Tenant, related_name="+", blank=True, verbose_name=_("only these tenants")
    )
    created_at = models.DateTimeField(_("created"), auto_now_add=True)

    class Meta:
        abstract = True


class StaffMember(RoleAssignment):
    """What a user may do in the console. A superuser with no such row is an admin of all."""

    user = models.OneToOneField(
        settings.AUTH_USER_MODEL,
        models.CASCADE,
        related_name="relayport_staff",
        verbose_name=_("user"),
    )

    class Meta:
        verbose_name = _("staff member")
        verbose_name_plural = _("staff")

    def __str__(self) -> str:
        return self.user.get_username()


class ApiKey(RoleAssignment):
    """A key to the management API."""

    name = models.CharField(_("name"), max_length=200)
    secret_hash = models.CharField(max_length=64, unique=True, editable=False)
    hint = models.CharField(_("starts with"), max_length=16, editable=False)
    # Null for a key that no member of staff issued. A deleted user's keys must not outlive them.
    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.CASCADE,
        null=True,
        blank=True,
        editable=False,
        related_name="+",
        verbose_name=_("owner"),
    )
    expires_at = models.DateTimeField(_("expires"), null=True, blank=True)
    last_used_at = models.DateTimeField(_("last used"), null=True, blank=True, editable=False)
    revoked_at = models.DateTimeField(_("revoked"), null=True, blank=True, editable=False)

    class Meta:
        verbose_name = _("API key")
        verbose_name_plural = _("API keys")

    def __str__(self) -> str:
        return self.name

    @property
    def is_live(self) -> bool:
        return not self.revoked_at and (not self.expires_at or self.expires_at > timezone.now())

    @property
    def owner_has_left(self) -> bool:
        """A host project can switch an account off without going through our use cases."""
        if (owner := self.owner) is None:
            return False
        is_staff = hasattr(owner, "relayport_staff") or getattr(owner, "is_superuser", False)
        return not (owner.is_active and is_staff)


class SessionCutoff(models.Model):
    """The user's sessions from before this time are over; see `staff/sessions.py`."""

    user = models.OneToOneField(
        settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True, related_name="+"
    )
    at = models.DateTimeField()

    def __str__(self) -> str:
        return str(self.pk)


class Submission(models.Model):
    """A form that has been sent; see `submissions.py`."""

    key = models.CharField(max_length=64, primary_key=True)
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)
    is_finished = models.BooleanField(default=False)
    answer = models.BinaryField(default=b"")

    def __str__(self) -> str:
        return self.key
