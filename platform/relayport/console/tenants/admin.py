from typing import Any

from django.contrib import admin
from django.db.models import Exists, Max, OuterRef, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext_lazy as _

from relayport.console.access import Can, staff_access
from relayport.console.base.columns import link, time_column, two_lines
from relayport.console.base.model_admin import ConsoleAdmin
from relayport.console.base.views import asked_back_url, show_once
from relayport.console.links import page_url
from relayport.console.site import shown_tenant, site
from relayport.console.snippets import ConnectionDetails
from relayport.console.templatetags.console import badge, tone
from relayport.console.tenants.actions import IssueTokens, MoveToPlan
from relayport.console.tenants.changes import PLATFORM_FIELDS, change_tenant
from relayport.console.tenants.filters import TenantFilters
from relayport.console.tenants.forms import OnboardingForm, TenantForm, scopes
from relayport.console.tools.views import SwitchTools
from relayport.console.tools.visibility import visible_plans
from relayport.onboarding import onboard
from relayport_tenants.models import Tenant, Token
from relayport_tools.catalogue.availability import enabled_tools
from relayport_tools.models import ToolSwitch


@admin.register(Tenant, site=site)
class TenantAdmin(ConsoleAdmin):
    add_label = _("Onboard a tenant")
    needs_to_add = Can.ADD_TENANTS
    needs_to_change = Can.EDIT_TENANTS
    tenant_field = "pk"

    change_list_template = "console/tenants/change_list.html"
    filterset_class = TenantFilters
    list_display = [
        "overview",
        "state",
        "plan",
        time_column("last_call", _("Last call"), relative=True),
        time_column("created_at", _("Created"), relative=True),
    ]
    list_display_links = None
    list_select_related = ["subscription__plan"]
    ordering = ["slug"]
    actions = [SwitchTools.as_action(), MoveToPlan.as_action(), IssueTokens.as_action()]

    form = TenantForm
    fields = [("name", "plan"), ("timezone", "language"), *PLATFORM_FIELDS, "sandbox"]
    add_fieldsets: Any = [
        (None, {"fields": [("name", "slug"), "plan", ("timezone", "language"), "event_url"]}),
        (
            _("More settings"),
            {"fields": [*PLATFORM_FIELDS, "read_only", "sandbox"], "classes": ["collapse"]},
        ),
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Tenant]:
        tokens = Token.objects.filter(tenant=OuterRef("pk")).values("tenant")
        switched_on = ToolSwitch.objects.filter(tenant=OuterRef("pk"), enabled=True)
        tenants = super().get_queryset(request)
        return tenants.annotate(
            last_call=tokens.annotate(at=Max("last_used_at")).values("at"),
            has_own_tools=Exists(switched_on),
        )

    @admin.display(description=_("Tenant"), ordering="name")
    def overview(self, tenant: Tenant) -> str:
        ids = " · ".join(filter(None, (tenant.slug, tenant.external_id)))
        name = link(page_url("tenant", tenant.slug), tenant.name)
        return two_lines(name, format_html('<span class="mono">{}</span>', ids))

    @admin.display(description=_("Status"), ordering="status")
    def state(self, tenant: Any) -> str:
        badges = [badge(tenant.get_status_display(), tone(tenant.status))]
        if tenant.sandbox:
            badges.append(badge(_("Sandbox"), "info"))
        has_plan_tools = hasattr(tenant, "subscription") and tenant.subscription.plan.tools
        if not (has_plan_tools or tenant.has_own_tools):
            badges.append(badge(_("No tool on"), "warn"))
        return format_html("<span>{}</span>", format_html_join(" ", "{}", zip(badges)))

    @admin.display(description=_("Plan"), ordering="subscription__plan__name")
    def plan(self, tenant: Tenant) -> str:
        return tenant.subscription.plan.name if hasattr(tenant, "subscription") else "—"

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        return super().get_fieldsets(request, obj) if obj else self.add_fieldsets

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> tuple[str, ...]:
        return () if staff_access(request).all_tenants else PLATFORM_FIELDS

    def get_form(self, request: Any, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        if obj is None:
            kwargs["form"] = OnboardingForm
        form_class = super().get_form(request, obj, change, **kwargs)
        form_class.plans = visible_plans(staff_access(request))
        return form_class

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> Any:
        lead = _("It gets its own MCP and REST URLs, and a first token.")
        return super().add_view(request, form_url, {"lead": lead})

    def render_change_form(self, request: Any, context: Any, *args: Any, **options: Any) -> Any:
        response: Any = super().render_change_form(request, context, *args, **options)
        if context["original"]:  # Its name is above the tabs already.
            response.context_data["title"] = _("Details")
        return response

    def record_title(self, record: Tenant) -> str:
        return record.name

    def back_url(self, request: HttpRequest) -> str:
        if tenant := shown_tenant(request):
            return asked_back_url(request) or page_url("tenant", tenant.slug)
        return super().back_url(request)

    def create(self, request: HttpRequest, values: dict[str, Any]) -> HttpResponse:
        values["scopes"] = scopes(read_only=values.pop("read_only"))
        tenant, token, event_secret = onboard(staff_access(request).staff, **values)
        secrets = {_("Token"): token}
        if event_secret:
            secrets[_("Signing secret for events")] = event_secret
        return show_once(
            request,
            _("%(name)s is ready to connect") % {"name": tenant.name},
            secrets,
            page_url("tenant", tenant.slug),
            "console/tenants/token_secret.html",
            tenant=tenant,
            connection=ConnectionDetails.of(request, tenant, token),
            has_no_tools=not enabled_tools(tenant),
        )

    def update(self, request: HttpRequest, record: Tenant, changes: dict[str, Any]) -> None:
        change_tenant(staff_access(request), record, **changes)
