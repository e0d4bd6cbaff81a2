from typing import Any

import django_filters
from django import forms
from django.core.exceptions import ValidationError
from django.db.models import Exists, OuterRef, QuerySet
from django.db.models.functions import Lower
from django.utils.choices import CallableChoiceIterator
from django.utils.translation import gettext_lazy as _

from relayport.console.access import Access, staff_access
from relayport.console.base.filters import ChoiceFilter, Filters, SearchFilter
from relayport.console.credentials.token_states import live_tokens
from relayport.console.tools.visibility import visible_plans
from relayport_tenants.models import OAuthClient, Tenant
from relayport_tools.models import Plan


def plan_named(access: Access, name: str) -> Plan:
    if plan := visible_plans(access).filter(name__iexact=name).first():
        return plan
    raise ValidationError(_("There is no plan %(name)s.") % {"name": name})


class PlanNameField(forms.CharField):
    def __init__(self, access: Access, **options: Any) -> None:
        self.access = access
        super().__init__(
            widget=forms.Select(choices=CallableChoiceIterator(self._choices)), **options
        )

    def _choices(self) -> list[tuple[str, Any]]:
        names = visible_plans(self.access).order_by(Lower("name")).values_list("name", flat=True)
        return [("", _("Any")), *((name, name) for name in names)]

    def clean(self, value: Any) -> Plan | None:
        return plan_named(self.access, name) if (name := super().clean(value)) else None


class PlanFilter(django_filters.CharFilter):
    field_class = PlanNameField


class TokenFilter(ChoiceFilter):
    def filter(self, rows: QuerySet[Any], wanted: str) -> QuerySet[Any]:
        own = {"tenant": OuterRef("pk")}
        # An OAuth client gets its own tokens.
        clients = OAuthClient.objects.filter(revoked_at=None, **own)
        can_call = Exists(live_tokens().filter(**own)) | Exists(clients)
        return rows.filter(can_call if wanted == "live" else ~can_call) if wanted else rows


class TenantFilters(Filters):
    q = SearchFilter(
        ["slug__icontains", "name__icontains", "external_id"], _("Name, slug or external id")
    )
    status = ChoiceFilter(label=_("Status"), choices=Tenant.Status.choices)
    plan = PlanFilter("subscription__plan", label=_("Plan"))
    token = TokenFilter(
        label=_("Token"), choices=[("none", _("No token")), ("live", _("Has a token"))]
    )
    external_id = django_filters.CharFilter(label=_("External id"), widget=forms.HiddenInput)

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.filters["plan"].extra["access"] = staff_access(self.request)
