from typing import Any, ClassVar

from django.contrib import admin
from django.core.exceptions import ValidationError
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from relayport.console.access import Can, staff_access
from relayport.console.base.columns import tenant_link, time_column, two_lines
from relayport.console.base.model_admin import ConsoleAdmin
from relayport.console.credentials import views
from relayport.console.credentials.filters import ClientFilters, TokenFilters
from relayport.console.credentials.forms import TermsForm, TokenForm
from relayport.console.site import shown_tenant, site
from relayport.console.templatetags.console import ago, badge, moment
from relayport_tenants.credentials import clients, tokens
from relayport_tenants.models import OAuthClient, Token

LIMITS = [
    "rate_limit_per_minute",
    "require_approval",
    "hold_writes",
    "underscore_names",
    "page_characters",
]

last_used = time_column("last_used_at", _("Last used"), relative=True)


def name_and_id(name: str, identifier: str) -> str:
    return format_html('{}<small class="mono">{}</small>', name, identifier)


class CredentialAdmin(ConsoleAdmin):
    needs_to_add = needs_to_change = Can.MANAGE_SECRETS
    list_select_related = ["tenant"]
    ordering = ["-revoked_at", "-pk"]
    readonly_fields: ClassVar[Any] = ["state", last_used]
    effect_of_a_change: Any

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        # A form that was open when it ended gets as far as `update`, which says what happened.
        is_open = obj is None or obj.is_live or request.method == "POST"
        return is_open and super().has_change_permission(request, obj)

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        if obj is None:
            return [(None, {"fields": self.fields})]
        facts = (None, {"fields": [tuple(self.readonly_fields)]})
        if not self.has_change_permission(request, obj):
            return [facts, (None, {"fields": ["allowed", *LIMITS[2:]]})]
        return [facts, (None, {"fields": self.fields, "description": self.effect_of_a_change})]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return [*self.readonly_fields, "allowed"]

    @admin.display(description=_("Scopes"))
    def allowed(self, row: Any) -> str:
        limits = [_("%(limit)s calls a minute") % {"limit": row.rate_limit_per_minute}]
        limits += [str(_("approval required"))] * row.require_approval
        scopes = format_html_join(" ", "{}", ([badge(scope)] for scope in row.scopes))
        return two_lines(scopes, " · ".join(limits))


@admin.register(Token, site=site)
class TokenAdmin(CredentialAdmin):
    add_label = _("Issue a token")
    empty_message = _("No tokens yet.")
    effect_of_a_change = _("Changes hold from the next call.")
    filterset_class = TokenFilters
    list_display = ["token", tenant_link, "allowed", last_used, "state"]
    form = TokenForm
    fields = ["name", "scopes", "expires_at", *LIMITS]
    record_pages = {"rotate": views.RotateToken, "revoke": views.RevokeToken}

    def get_queryset(self, request: HttpRequest) -> QuerySet[Token]:
        return super().get_queryset(request).filter(client=None)

    def record_title(self, record: Token) -> str:
        return views.token_label(record) if record.hint else record.name

    @admin.display(description=_("Token"))
    def token(self, token: Token) -> str:
        return name_and_id(token.name, f"{token.hint}…")

    @admin.display(description=_("State"))
    def state(self, token: Token) -> str:
        if token.revoked_at:
            return two_lines(badge(_("Revoked")), ago(token.revoked_at))
        if not token.is_live:
            label = _("Rotated") if token.rotated_at else _("Expired")
            return two_lines(badge(label), ago(token.expires_at))
        mark = badge(_("Rotated"), "warn") if token.rotated_at else badge(_("Live"), "good")
        if not token.expires_at:
            return mark
        with timezone.override(token.tenant.zone):
            return two_lines(mark, format_html(gettext("works until {}"), moment(token.expires_at)))

    def create(self, request: HttpRequest, values: dict[str, Any]) -> HttpResponse:
        tenant: Any = shown_tenant(request)
        issued = tokens.issue_token(staff_access(request).staff, tenant, **values)
        return views.show_token(request, issued, self.back_url(request))

    def update(self, request: HttpRequest, record: Token, changes: dict[str, Any]) -> None:
        if not record.is_live:
            raise ValidationError(tokens.ENDED)
        tokens.update_token(staff_access(request).staff, record, **changes)


@admin.register(OAuthClient, site=site)
class OAuthClientAdmin(CredentialAdmin):
    lead = _("A client trades its id and secret for short-lived tokens.")
    add_label = _("Add an OAuth client")
    empty_message = _("No OAuth clients yet.")
    effect_of_a_change = _("A change ends the tokens that it holds now; it asks for new ones.")
    filterset_class = ClientFilters
    list_display = ["client", tenant_link, "allowed", last_used, "state"]
    form = TermsForm
    fields = ["name", "scopes", *LIMITS]
    record_pages = {"rotate": views.RotateClient, "revoke": views.RevokeClient}

    def get_queryset(self, request: HttpRequest) -> QuerySet[OAuthClient]:
        used = Token.objects.filter(client=OuterRef("pk"), last_used_at__isnull=False)
        latest = used.order_by("-last_used_at").values("last_used_at")[:1]
        return super().get_queryset(request).annotate(last_used_at=Subquery(latest))

    def record_title(self, record: OAuthClient) -> str:
        return views.client_label(record)

    @admin.display(description=_("Client"))
    def client(self, client: OAuthClient) -> str:
        return name_and_id(client.name, client.client_id)

    @admin.display(description=_("State"))
    def state(self, client: OAuthClient) -> str:
        if client.revoked_at:
            return two_lines(badge(_("Revoked")), ago(client.revoked_at))
        mark = badge(_("Live"), "good")
        if not client.is_in_overlap:
            return mark
        end = moment(client.previous_secret_expires_at)
        return two_lines(mark, format_html(gettext("the old secret works until {}"), end))

    def create(self, request: HttpRequest, values: dict[str, Any]) -> HttpResponse:
        tenant: Any = shown_tenant(request)
        issued = clients.create_client(staff_access(request).staff, tenant, **values)
        return views.show_client(request, issued, self.back_url(request))

    def update(self, request: HttpRequest, record: OAuthClient, changes: dict[str, Any]) -> None:
        if not record.is_live:
            raise ValidationError(clients.REVOKED)
        clients.update_client(staff_access(request).staff, record, **changes)
