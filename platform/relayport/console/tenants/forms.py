import unicodedata
from functools import cache
from typing import Any
from zoneinfo import available_timezones

from django import forms
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.db.models.functions import Lower
from django.utils.text import slugify
from django.utils.translation import gettext_lazy as _

from relayport.console.base.fields import WordsField, field_of
from relayport.onboarding import FIRST_TOKEN
from relayport_tenants.models import Scope, Tenant, Token
from relayport_tools.models import Plan


@cache
def time_zones() -> list[tuple[str, str]]:
    return [(name, name) for name in sorted(available_timezones())]


def scopes(*, read_only: bool) -> list[str]:
    return [Scope.READ] if read_only else [Scope.READ, Scope.WRITE]


class TenantForm(forms.ModelForm):
    # Those that this member of staff may see.
    plans: QuerySet[Plan]

    plan = forms.ModelChoiceField(
        Plan.objects.none(),
        label=_("Plan"),
        required=False,
        empty_label=_("No plan"),
        help_text=_("Decides which tools are on, unless one is switched by itself."),
    )
    timezone = forms.ChoiceField(label=_("Time zone"), choices=time_zones, initial="UTC")
    outbound_allow = WordsField(
        label=_("Allowed private networks"),
        required=False,
        help_text=_("Private addresses that may be called for this tenant, such as 10.0.0.0/24."),
    )

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        field: Any = self.fields["plan"]
        field.queryset = self.plans.order_by(Lower("name"))
        if hasattr(self.instance, "subscription"):
            self.initial["plan"] = self.instance.subscription.plan_id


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
        if (typed := self.cleaned_data["slug"].lower()) or not name:
            return str(typed)
        # A slug is for good, and `slugify` drops each letter that it cannot spell.
        unaccented = unicodedata.normalize("NFKD", name)
        slug = slugify(name)[:63].strip("-_")
        if not slug or any(each.isalnum() and not each.isascii() for each in unaccented):
            raise ValidationError(_("A slug cannot spell this name, so please type one."))
        return slug


class MoveToPlanForm(forms.Form):
    plan = forms.ChoiceField(
        label=_("Plan"), help_text=_("Tools that were switched for a tenant stay as they are.")
    )

    def __init__(self, plans: QuerySet[Plan], **options: Any) -> None:
        super().__init__(**options)
        self.plans = {str(plan.pk): plan for plan in plans.order_by(Lower("name"))}
        field: Any = self.fields["plan"]
        named = [(key, plan.name) for key, plan in self.plans.items()]
        field.choices = [("", _("Choose a plan")), *named, ("none", _("No plan"))]

    def clean_plan(self) -> Plan | None:
        return self.plans.get(self.cleaned_data["plan"])


class IssueTokensForm(forms.Form):
    name = field_of(Token, "name", label=_("Name of the tokens"), initial=FIRST_TOKEN)
    read_only = forms.BooleanField(label=_("The tokens may only read"), required=False)
