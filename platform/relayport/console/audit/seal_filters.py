from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _

from relayport.console.base.filters import ChoiceFilter, SearchFilter, TenantRowFilters
from relayport_tenants.audit.models import Chain


class SealFilters(TenantRowFilters):
    q = SearchFilter(["tenant_slug__icontains"], _("Slug, also of a deleted tenant"))
    state = ChoiceFilter(
        label=_("State"),
        choices=[("sealed", _("Sealed")), ("faulty", _("Broken or halted"))],
        method="in_state",
    )

    def in_state(self, chains: QuerySet[Chain], name: str, state: str) -> QuerySet[Chain]:
        return chains.exclude(fault="") if state == "faulty" else chains.filter(fault="")
