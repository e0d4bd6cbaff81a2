from dataclasses import fields
from typing import Any

import django_filters
from django import forms
from django.db.models import Q, QuerySet
from django.utils.translation import gettext_lazy as _

from relayport.console.base.filters import (
    ChoiceFilter,
    SearchFilter,
    TenantRowFilters,
    since,
    until,
)
from relayport_tenants.audit.models import (
    FAILURES,
    HELD,
    MAX_SEARCHABLE_LENGTH,
    OK,
    REFUSALS,
    REPLAYED,
    AuditEntry,
    Chain,
)
from relayport_tenants.audit.search import VIEWS, Search

OUTCOMES = (OK, REPLAYED, HELD, *REFUSALS, *FAILURES)


def _term(label: Any, **options: Any) -> django_filters.CharFilter:
    return django_filters.CharFilter(label=label, max_length=MAX_SEARCHABLE_LENGTH, **options)


class AuditFilters(TenantRowFilters):
    """`qs` is narrowed only to the tenant or chain. Page through `matches` for the rest.

    A search is several queries, each of which has an index; joined with OR they would have none.
    """

    q = SearchFilter(hint=_("Name, id, record, approval or tool"))
    view = ChoiceFilter(label=_("Show"), choices=[(name, v.title) for name, v in VIEWS.items()])
    access = ChoiceFilter(
        label=_("Access"), choices=[("write", _("Writes only")), ("read", _("Reads only"))]
    )
    outcome = ChoiceFilter(label=_("Outcome"), choices=[(code, code) for code in OUTCOMES])
    since = since("at")
    until = until("at")
    approval_id = _term(_("Approval id"))
    actor_id = _term(_("Actor id"))
    record_id = _term(_("Record id"))
    tool = _term(_("Tool"))
    call_id = django_filters.UUIDFilter(label=_("Call id"))
    kind = ChoiceFilter(label=_("Kind"), choices=AuditEntry.Kind.choices)
    # A chain is how one names a deleted tenant, or no tenant.
    chain = django_filters.UUIDFilter(widget=forms.HiddenInput)

    def filter_queryset(self, entries: QuerySet[AuditEntry]) -> QuerySet[AuditEntry]:
        given = self.form.cleaned_data
        if given.get("chain"):
            chain = Chain.objects.filter(pk=given["chain"]).first()
            entries = entries.filter(Q(tenant_id=chain.tenant_id)) if chain else entries.none()
        return entries.filter(tenant=given["tenant"]) if given.get("tenant") else entries

    @property
    def search(self) -> Search:
        """Call `is_valid` first."""
        given = self.form.cleaned_data
        return Search(**{f.name: given[f.name] for f in fields(Search) if given.get(f.name)})

    @property
    def matches(self) -> list[QuerySet[AuditEntry]]:
        """What `search.newest_positions` takes."""
        return self.search.within(self.qs)
