from typing import Any

from django.contrib.auth import get_user_model
from django.db.models import Q, QuerySet
from django.utils.translation import gettext_lazy as _

from relayport.console.base.filters import ChoiceFilter, Filters, SearchFilter
from relayport.console.models import Role

_users = get_user_model()
_names = (_users.USERNAME_FIELD, _users.get_email_field_name())


class StaffFilters(Filters):
    q = SearchFilter(
        [f"{field.name}__icontains" for field in _users._meta.fields if field.name in _names],
        _("Username or email"),
    )
    role = ChoiceFilter(label=_("Role"), choices=Role.choices, method="with_role")

    def with_role(self, users: QuerySet[Any], name: str, role: str) -> QuerySet[Any]:
        superusers = Q(relayport_staff=None) if role == Role.ADMIN else Q()
        return users.filter(Q(relayport_staff__role=role) | superusers)


class KeyFilters(Filters):
    q = SearchFilter(
        ["name__icontains", "hint__startswith", f"owner__{_users.USERNAME_FIELD}__icontains"],
        _("Name, owner, or how it starts"),
    )
    role = ChoiceFilter(field_name="role", label=_("Role"), choices=Role.choices)
