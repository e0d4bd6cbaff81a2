from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _

from relayport.console.base.filters import ChoiceFilter, SearchFilter, TenantRowFilters
from relayport.console.credentials.token_states import TokenState, tokens_in
from relayport_tenants.models import Token


class TokenFilters(TenantRowFilters):
    q = SearchFilter(["name__icontains", "hint__startswith"], _("Name, or how it starts"))
    state = ChoiceFilter(label=_("State"), choices=TokenState.choices, method="in_state")

    def in_state(self, rows: QuerySet[Token], name: str, state: str) -> QuerySet[Token]:
        return rows & tokens_in(state)


class ClientFilters(TenantRowFilters):
    q = SearchFilter(["name__icontains", "client_id__startswith"], _("Name or client id"))
