from typing import Any

from django import forms
from django.db.models import Count, Q, QuerySet
from django.db.models.functions import Lower
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _

from relayport.console.access import Can
from relayport.console.pages import ActionPage, FormPage, ListPage, field_of, page_url
from relayport.console.subjects.tools.forms import ToolsField, by_domain
from relayport_tenants.audit.changes import snapshot
from relayport_tools.catalogue import registry
from relayport_tools.catalogue.plans import PLAN_FIELDS, create_plan, delete_plan, update_plan
from relayport_tools.models import Plan


class PlanList(ListPage):
    title = _("Plans")
    lead = _("A plan is a named set of tools. Change it once, and all its tenants follow.")
    template_name = "console/plans/list.html"
    tenant_field = None
    empty_message = _("No plans yet.")

    def get_queryset(self) -> QuerySet[Any]:
        ids = self.access.tenant_ids
        visible = None if ids is None else Q(subscriptions__tenant__in=ids)
        plans = Plan.objects.annotate(tenant_count=Count("subscriptions", filter=visible))
        return plans.order_by(Lower("name"))


class PlanForm(forms.Form):
    name = field_of(Plan, "name")
    description = field_of(Plan, "description")
    tools = ToolsField(required=False)


class PlanPage(FormPage):
    needs = Can.MANAGE_CATALOGUE
    template_name = "console/plans/form.html"
    form_class: type[forms.Form] = PlanForm
    queryset = Plan.objects.all()
    tenant_field = None

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(domains=by_domain(), **kwargs)

    def get_back_url(self) -> str:
        return page_url("plans")


class Create(PlanPage):
    title = submit_label = _("Add a plan")

    def save(self, form: PlanForm) -> HttpResponse:
        plan = create_plan(self.staff, **form.cleaned_data)
        return self.done(_("The plan %(plan)s is saved.") % {"plan": plan.name})


class Edit(PlanPage):
    needs, needs_to_change = Can.VIEW, Can.MANAGE_CATALOGUE
    lead = _("A change holds for all its tenants from the next call.")

    def get_title(self) -> str:
        return self.record.name

    def get_initial(self) -> dict[str, Any]:
        return snapshot(self.record, PLAN_FIELDS)

    def save(self, form: PlanForm) -> HttpResponse:
        plan, changes = Plan.objects.get(pk=self.record.pk), form.cleaned_data
        # A tool that is out of the catalogue for now had no box to tick.
        absent = set(plan.tools) - registry.all_tools().keys()
        update_plan(self.staff, plan, **changes | {"tools": {*changes["tools"], *absent}})
        return self.done(_("The plan %(plan)s is saved.") % {"plan": plan.name})


class Delete(ActionPage, PlanPage):
    form_class = forms.Form

    def save(self, form: forms.Form) -> HttpResponse:
        delete_plan(self.staff, self.record)
        message = _("The plan %(plan)s is deleted.") % {"plan": self.record.name}
        return self.done(message, page_url("plans"))
