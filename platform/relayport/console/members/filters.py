import django_filters
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from relayport.console.base.filters import ChoiceFilter, SearchFilter, TenantRowFilters
from relayport_tenants.models import Member


class MemberFilters(TenantRowFilters):
    q = SearchFilter(
        ["name__icontains", "email__icontains", "actor_id__icontains"],
        hint=_("Name, email or actor id"),
    )
    access = ChoiceFilter(
        choices=Member.Access.choices, label=pgettext_lazy("of a member", "Access")
    )
    active = django_filters.BooleanFilter(label=_("Active"))
    actor_id = django_filters.CharFilter(label=_("Actor id"))
    email = django_filters.CharFilter(lookup_expr="iexact", label=_("Email"))
