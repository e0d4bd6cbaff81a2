from typing import Any

from django.core.exceptions import BadRequest, ValidationError
from django.http import HttpRequest
from django.utils.translation import gettext as _

from relayport.console.audit.reading import read_cursor
from relayport.console.base.changelist import FilteredChangeList
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.audit.search import (
    BULKY,
    VIEWS,
    entries_at,
    newest_positions,
    position_a_page_before,
)


class LogChangeList(FilteredChangeList):
    """Pages from where the last page ended, so that old entries are as quick as new ones."""

    other_parameters = ("cursor", "next")
    # Folded away until one of them is used: the search box covers most of them.
    folded_filters = (
        *("outcome", "kind", "tool"),
        *("approval_id", "actor_id", "record_id", "call_id"),
    )

    def get_page(self, request: HttpRequest) -> list[AuditEntry]:
        if not self.filterset.is_valid():
            return []
        try:
            after = read_cursor(text) if (text := request.GET.get("cursor")) else None
        except ValidationError as error:
            raise BadRequest(error.message) from error
        matches, size = self.filterset.matches, self.list_per_page
        found = newest_positions(matches, size + 1, after)
        if len(found) > size:
            self.next_url = self.get_query_string({"cursor": str(found[size - 1])})
        if after:
            earlier = position_a_page_before(matches, size, after)
            self.previous_url = self.get_query_string({"cursor": earlier and str(earlier)})
        return list(entries_at(found[:size]).defer(*BULKY))

    @property
    def uses_folded_filters(self) -> bool:
        return any(self.params.get(name) for name in self.folded_filters)

    @property
    def ready_views(self) -> list[tuple[Any, str, bool]]:
        """Title, address, and whether it is the one in use."""
        titles = {"": _("Everything")} | {name: view.title for name, view in VIEWS.items()}
        in_use = self.params.get("view", "")
        return [
            (title, self.get_query_string({"view": name or None, "cursor": None}), name == in_use)
            for name, title in titles.items()
        ]
