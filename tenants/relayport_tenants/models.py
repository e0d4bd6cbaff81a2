from functools import cache
from ipaddress import ip_network
from zoneinfo import ZoneInfo, available_timezones

from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

DEFAULT_RATE_PER_MINUTE = 600
MAX_RATE_PER_MINUTE = 1_000_000
# OrgRelay's AI reads this much of a result, and no more.
DEFAULT_PAGE_CHARACTERS = 12_000
MAX_PAGE_CHARACTERS = 100_000

# The contract's language tags, and Django's names for the same languages.
DJANGO_LANGUAGES = {"en": "en", "zh-CN": "zh-hans", "zh-TW": "zh-hant", "id": "id"}

validate_slug = RegexValidator(
    r"\A[a-z0-9]([a-z0-9_-]*[a-z0-9])?\Z",
    _("Use lower-case letters and digits, with hyphens or underscores between them."),
)
_time_zone_names = cache(available_timezones)


def validate_time_zone(name: str) -> None:
    if name not in _time_zone_names():
        raise ValidationError(
            _("%(name)s is not a time zone. Use a name such as Asia/Shanghai."),
            params={"name": name},
        )


def validate_networks(networks: list[str]) -> None:
    for network in networks:
        try:
            ip_network(network, strict=False)
        except ValueError as error:
            raise ValidationError(
                _("%(network)s is not an address or a network such as 10.0.0.0/24."),
                params={"network": network},
            ) from error


class Tenant(models.Model):
    class Status(models.TextChoices):
        ACTIVE = "active", _("Active")
        SUSPENDED = "suspended", _("Suspended")

    class Language(models.TextChoices):
        ENGLISH = "en", "English"
        SIMPLIFIED_CHINESE = "zh-CN", "简体中文"
        TRADITIONAL_CHINESE = "zh-TW", "繁體中文"
        INDONESIAN = "id", "Bahasa Indonesia"

    slug = models.CharField(
        _("slug"),
        max_length=63,
        unique=True,
        validators=[validate_slug],
        help_text=_("Part of the tenant's URLs. It cannot change later."),
    )
    name = models.CharField(_("name"), max_length=200)
    timezone = models.CharField(
        _("time zone"), max_length=64, default="UTC", validators=[validate_time_zone]
    )
    language = models.CharField(
        _("language of messages"), max_length=8, choices=Language, default=Language.ENGLISH
    )
    external_id = models.CharField(
        _("external id"),
        max_length=200,
        blank=True,
        help_text=_("This customer's id in your own system."),
    )
    status = models.CharField(_("status"), max_length=16, choices=Status, default=Status.ACTIVE)
    sandbox = models.BooleanField(
        _("sandbox"),
        default=False,
        help_text=_("Holds test data only, so staff may try write tools freely."),
    )
    outbound_allow = ArrayField(
        models.CharField(max_length=64),
        verbose_name=_("allowed private networks"),
        default=list,
        blank=True,
        validators=[validate_networks],
        help_text=_("Private addresses that may be called for this tenant, such as 10.0.0.0/24."),
    )
    created_at = models.DateTimeField(_("created"), auto_now_add=True)

    class Meta:
        verbose_name = _("tenant")
        verbose_name_plural = _("tenants")
        constraints = [
            # Row security may be keyed by it, so two tenants with one id would share rows.
            models.UniqueConstraint(
                fields=["external_id"],
                condition=~models.Q(external_id=""),
                name="relayport_tenant_external_id",
                violation_error_message=_("Another tenant has this external id."),
            )
        ]

    def __str__(self) -> str:
        return self.slug

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def django_language(self) -> str:
        return DJANGO_LANGUAGES[self.language]


class Scope(models.TextChoices):
    READ = "read", _("Read")
    WRITE = "write", _("Write")
    EVENTS = "events", _("Hand in events")


def default_scopes() -> list[str]:
    return [Scope.READ.value]


class Credential(models.Model):
    """What a token may do. An OAuth client hands the same terms to the tokens it gets."""

    name = models.CharField(_("name"), max_length=200)
    scopes = ArrayField(
        models.CharField(max_length=16, choices=Scope),
        verbose_name=_("scopes"),
        default=default_scopes,
    )
    rate_limit_per_minute = models.PositiveIntegerField(
        _("calls a minute"),
        default=DEFAULT_RATE_PER_MINUTE,
        validators=[MinValueValidator(1), MaxValueValidator(MAX_RATE_PER_MINUTE)],
    )
    require_approval = models.BooleanField(
        _("require approval"),
        default=False,
        help_text=_("Refuse writes that carry no approval id."),
    )
    underscore_names = models.BooleanField(
        _("underscore names"),
        default=False,
        help_text=_("List orders.search as orders_search, for clients that refuse dots."),
    )
    page_characters = models.PositiveIntegerField(
        _("characters a page"),
        default=DEFAULT_PAGE_CHARACTERS,
        db_default=DEFAULT_PAGE_CHARACTERS,
        validators=[MinValueValidator(1), MaxValueValidator(MAX_PAGE_CHARACTERS)],
        help_text=_("How much of a result the caller's AI reads. Pages are cut to fit."),
    )
    hold_writes = models.BooleanField(
        _("hold writes"),
        default=False,
        db_default=False,
        help_text=_("Each write waits until one of the tenant's approvers accepts it."),
    )
    created_at = models.DateTimeField(_("created"), auto_now_add=True)
    revoked_at = models.DateTimeField(_("revoked"), null=True, blank=True, editable=False)

    TERMS = (
        "name",
        "scopes",
        "rate_limit_per_minute",
        "require_approval",
        "underscore_names",
        "page_characters",
        "hold_writes",
    )

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name

    def terms(self) -> dict[str, object]:
        return {field: getattr(self, field) for field in self.TERMS}


class Member(models.Model):
    """A person of one tenant. Members have no password."""

    class Access(models.TextChoices):
        OWNER = "owner", pgettext_lazy("a member's access", "Owner")
        APPROVER = "approver", pgettext_lazy("a member's access", "Approver")
        MEMBER = "member", pgettext_lazy("a member's access", "Member")

    tenant = models.ForeignKey(
        Tenant, models.CASCADE, related_name="members", verbose_name=_("tenant")
    )
    actor_id = models.CharField(_("actor id"), max_length=200)
    name = models.CharField(_("name"), max_length=200)
    email = models.EmailField(_("email"), blank=True)
    role = models.CharField(_("role"), max_length=200, blank=True)
    department = models.CharField(_("department"), max_length=200, blank=True)
    access = models.CharField(
        pgettext_lazy("of a member", "access"), max_length=16, choices=Access, default=Access.MEMBER
    )
    active = models.BooleanField(_("active"), default=True)
    # Sessions and sign-in links hold this number, so raising it ends them all for good.
    session_number = models.PositiveIntegerField(default=0, editable=False)
    created_at = models.DateTimeField(_("created"), auto_now_add=True)

    class Meta:
        verbose_name = _("member")
        verbose_name_plural = _("members")
        constraints = [
            models.UniqueConstraint(
                fields=["tenant", "actor_id"],
                name="relayport_member",
                violation_error_message=_("Another member has this actor id."),
            )
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def may_approve(self) -> bool:
        return self.access != self.Access.MEMBER

    @property
    def is_owner(self) -> bool:
        return self.access == self.Access.OWNER


class OAuthClient(Credential):
    tenant = models.ForeignKey(
        Tenant, models.CASCADE, related_name="clients", verbose_name=_("tenant")
    )
    client_id = models.CharField(_("client id"), max_length=64, unique=True, editable=False)
    secret_hash = models.CharField(max_length=64, editable=False)
    previous_secret_hash = models.CharField(max_length=64, blank=True, editable=False)
    previous_secret_expires_at = models.DateTimeField(null=True, blank=True, editable=False)

    class Meta:
        verbose_name = _("OAuth client")
        verbose_name_plural = _("OAuth clients")

    @property
    def is_live(self) -> bool:
        return not self.revoked_at

    @property
    def is_in_overlap(self) -> bool:
        """Whether the secret from before the last rotation still works."""
        end = self.previous_secret_expires_at
        return end is not None and end > timezone.now()


class Token(Credential):
    tenant = models.ForeignKey(
        Tenant, models.CASCADE, related_name="tokens", verbose_name=_("tenant")
    )
    client = models.ForeignKey(
        OAuthClient, models.CASCADE, null=True, blank=True, editable=False, related_name="tokens"
    )
    # Set on the tokens that a member's sign-in gives to an MCP client. Its calls are that member's.
    member = models.ForeignKey(
        Member, models.CASCADE, null=True, blank=True, editable=False, related_name="tokens"
    )
    secret_hash = models.CharField(max_length=64, unique=True, editable=False)
    hint = models.CharField(_("starts with"), max_length=16, editable=False)
    expires_at = models.DateTimeField(_("expires"), null=True, blank=True, db_index=True)
    last_used_at = models.DateTimeField(_("last used"), null=True, blank=True, editable=False)
    rotated_at = models.DateTimeField(_("rotated"), null=True, blank=True, editable=False)
    # The token that a rotation issued in its place.
    successor = models.ForeignKey(
        "self", models.SET_NULL, null=True, blank=True, editable=False, related_name="+"
    )
    # Set on a token that an owner made: the token or client whose rate limit its calls count under.
    counts_under = models.CharField(
        max_length=32, blank=True, editable=False, db_default="", default=""
    )

    class Meta:
        verbose_name = _("token")
        verbose_name_plural = _("tokens")

    @property
    def is_live(self) -> bool:
        return not self.revoked_at and (not self.expires_at or self.expires_at > timezone.now())


class BlockedActor(models.Model):
    """A person who may no longer act in one tenant, whatever the token."""

    tenant = models.ForeignKey(
        Tenant, models.CASCADE, related_name="blocked_actors", verbose_name=_("tenant")
    )
    actor_id = models.CharField(_("actor id"), max_length=200)
    reason = models.CharField(_("reason"), max_length=200, blank=True)
    created_at = models.DateTimeField(_("created"), auto_now_add=True)

    class Meta:
        verbose_name = _("blocked person")
        verbose_name_plural = _("blocked people")
        constraints = [
            models.UniqueConstraint(fields=["tenant", "actor_id"], name="relayport_blocked_actor")
        ]

    def __str__(self) -> str:
        return self.actor_id
