from functools import cache
from typing import Any
from zoneinfo import available_timezones

from django import forms
from django.core.exceptions import ValidationError
from django.db.models.functions import Lower
from django.http import HttpResponse
from django.utils.text import slugify
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from relayport.console.access import Can
from relayport.console.base.fields import TenantsField, WordsField, field_of
from relayport.console.base.form_views import ActionPage, FormPage
from relayport.console.links import page_url
from relayport.console.snippets import ConnectionDetails
from relayport.console.tenants.changes import PLATFORM_FIELDS, change_tenant
from relayport.onboarding import onboard
from relayport_tenants.audit.changes import snapshot
from relayport_tenants.models import Scope, Tenant
from relayport_tenants.tenants import EDITABLE
from relayport_tools.catalogue.availability import enabled_tools
from relayport_tools.catalogue.plans import assign_plan
from relayport_tools.models import Plan


@cache
def time_zones() -> list[tuple[str, str]]:
    return [(name, name) for name in sorted(available_timezones())]


def plan_field(**options: Any) -> "forms.ModelChoiceField[Plan]":
    plans = Plan.objects.order_by(Lower("name"))
    options = {"empty_label": _("No plan")} | options
    return forms.ModelChoiceField(plans, label=_("Plan"), required=False, **options)


class TenantForm(forms.Form):
    name = field_of(Tenant, "name")
    plan = plan_field(help_text=_("Decides which tools are on, unless one is switched by itself."))
    timezone = forms.ChoiceField(label=_("Time zone"), choices=time_zones, initial="UTC")
    language = field_of(Tenant, "language")
    external_id = field_of(Tenant, "external_id")
    outbound_allow = WordsField(
        label=_("Allowed private networks"),
        required=False,
        help_text=_("Private addresses that may be called for this tenant, such as 10.0.0.0/24."),
    )
    sandbox = field_of(Tenant, "sandbox")


class OnboardingForm(TenantForm):
    slug = field_of(
        Tenant,
        "slug",
        required=False,
        help_text=_("Part of the tenant's URLs, for good. Leave it empty to follow the name."),
    )
    event_url = forms.CharField(
        label=_("Event URL"),
        required=False,
        widget=forms.URLInput({"placeholder": "https://"}),
        help_text=_("Optional. Where this tenant's OrgRelay receives events."),
    )
    read_only = forms.BooleanField(label=_("The first token may only read"), required=False)

    def clean_slug(self) -> str:
        name = self.cleaned_data.get("name", "")
        slug = self.cleaned_data["slug"].lower() or slugify(name)[:63].strip("-_")
        if name and not slug:
            raise ValidationError(_("This name has no Latin letters, so please type a slug."))
        return slug


class Onboard(FormPage):
    needs = Can.ADD_TENANTS
    title = _("Onboard a tenant")
    lead = _("It gets its own MCP and REST URLs, and a first token.")
    template_name = "console/tenants/onboard.html"
    form_class = OnboardingForm
    submit_label = _("Create tenant")

    def get_back_url(self) -> str:
        return page_url("tenants")

    def save(self, form: OnboardingForm) -> HttpResponse:
        fields = form.cleaned_data.copy()
        scopes = [Scope.READ] if fields.pop("read_only") else [Scope.READ, Scope.WRITE]
        tenant, token, event_secret = onboard(self.staff, scopes=scopes, **fields)
        secrets = {_("Token"): token}
        if event_secret:
            secrets[_("Signing secret for events")] = event_secret
        return self.show_once(
            _("%(name)s is ready to connect") % {"name": tenant.name},
            secrets,
            "console/tenants/token_secret.html",
            tenant=tenant,
            done_url=page_url("tenant", tenant.slug),
            connection=ConnectionDetails.of(self.request, tenant, token),
            has_no_tools=not enabled_tools(tenant),
        )


class Edit(FormPage):
    needs = Can.EDIT_TENANTS
    title = _("Edit tenant")
    form_class = TenantForm

    def get_initial(self) -> dict[str, Any]:
        plan = Plan.objects.filter(subscriptions__tenant=self.tenant).first()
        return {**snapshot(self.tenant, EDITABLE), "plan": plan}

    def get_form(self, **bound: Any) -> forms.BaseForm:
        form = super().get_form(**bound)
        if not self.access.all_tenants:
            for field in PLATFORM_FIELDS:
                del form.fields[field]
        return form

    def save(self, form: TenantForm) -> HttpResponse:
        change_tenant(self.access, self.tenant, **form.cleaned_data)
        return self.done(_("Saved."))


class Suspend(FormPage):
    needs = Can.EDIT_TENANTS
    title = _("Suspend or resume")
    template_name = "console/tenants/suspend.html"
    submit_label = _("Suspend")
    dangerous = True

    def save(self, form: forms.Form) -> HttpResponse:
        change_tenant(self.access, self.tenant, status=Tenant.Status.SUSPENDED)
        return self.done(_("Suspended."))


class Resume(ActionPage):
    needs = Can.EDIT_TENANTS

    def save(self, form: forms.Form) -> HttpResponse:
        change_tenant(self.access, self.tenant, status=Tenant.Status.ACTIVE)
        return self.done(_("Resumed: its tokens work again."))


class PlanChangeForm(forms.Form):
    tenants = TenantsField(label=_("Tenants"), help_text=_("Slugs, with commas between them."))
    plan = plan_field(help_text=_("Tools that were switched for a tenant stay as they are."))


class ChangePlan(FormPage):
    needs = Can.EDIT_TENANTS
    title = _("Move tenants to a plan")
    form_class = PlanChangeForm

    def get_initial(self) -> dict[str, Any]:
        return {"tenants": self.request.GET.getlist("tenants")}

    def get_back_url(self) -> str:
        return page_url("tenants")

    def save(self, form: PlanChangeForm) -> HttpResponse:
        tenants = form.cleaned_data["tenants"]
        for tenant in tenants:
            assign_plan(self.staff, tenant, form.cleaned_data["plan"])
        message = ngettext("Moved %(count)d tenant.", "Moved %(count)d tenants.", len(tenants))
        return self.done(message % {"count": len(tenants)})
