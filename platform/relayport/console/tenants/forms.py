import unicodedata
from functools import cache
from typing import Any
from zoneinfo import available_timezones

from django import forms
from django.core.exceptions import ValidationError
from django.db.models.functions import Lower
from django.utils.text import slugify
from django.utils.translation import gettext_lazy as _

from relayport.console.base.fields import WordsField, field_of
from relayport.onboarding import FIRST_TOKEN
from relayport_tenants.models import Scope, Tenant, Token
from relayport_tools.models import Plan

PLANS = Plan.objects.order_by(Lower("name"))
NO_PLAN = "none"


@cache
def time_zones() -> list[tuple[str, str]]:
    return [(name, name) for name in sorted(available_timezones())]


def scopes(*, read_only: bool) -> list[str]:
    return [Scope.READ] if read_only else [Scope.READ, Scope.WRITE]


class TenantForm(forms.ModelForm):  # type: ignore[type-arg]
    plan = forms.ModelChoiceField(
        PLANS,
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


def _plan_choices() -> list[tuple[Any, Any]]:
    return [("", _("Choose a plan")), *PLANS.values_list("pk", "name"), (NO_PLAN, _("No plan"))]


class MoveToPlanForm(forms.Form):
    plan = forms.ChoiceField(
        label=_("Plan"),
        choices=_plan_choices,
        help_text=_("Tools that were switched for a tenant stay as they are."),
    )

    def clean_plan(self) -> Plan | None:
        chosen = self.cleaned_data["plan"]
        return None if chosen == NO_PLAN else forms.ModelChoiceField(PLANS).clean(chosen)


class IssueTokensForm(forms.Form):
    name = field_of(Token, "name", initial=FIRST_TOKEN)
    read_only = forms.BooleanField(label=_("The tokens may only read"), required=False)
