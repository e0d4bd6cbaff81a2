"""Searches the audit log, newest first, with keyset paging and no COUNT or OFFSET."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import reduce
from itertools import product
from typing import Any, NamedTuple, Self
from uuid import UUID

from django.db.models import F, Q, QuerySet
from django.utils.translation import gettext_lazy as _

from relayport_tenants.audit import finding
from relayport_tenants.audit.models import (
    FAILURES,
    HELD,
    OK,
    REFUSALS,
    SEALED,
    SLOW_CALL,
    UNSEALED,
    AuditEntry,
    Term,
    searchable,
)
from relayport_tenants.audit.outcomes import ending_as, with_final_outcome
from relayport_tenants.audit.stored import DETAILS_SIZE, fitting
from relayport_tenants.audit.terms import fold

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
# Large columns that lists do not show, and so do not load.
BULKY = ("arguments_json", "result_json", "removed_json")


class View(NamedTuple):
    title: Any
    # Kept as separate conditions, not joined with OR, so that each can use its own index.
    any_of: list[Q]
    # Final outcomes.
    outcomes: Sequence[str] = ()


VIEWS = {
    "unapproved": View(
        _("Writes without an approval"), [Q(kind="call", access="write", approval_id="")], [OK]
    ),
    "reused": View(_("Approval used again"), [Q(reuses_approval=True)]),
    "refused": View(_("Refused calls"), [Q(kind="call")], REFUSALS),
    "failed": View(_("Failed calls"), [Q(kind="call")], FAILURES),
    "slow": View(_("Slow calls"), [SLOW_CALL]),
    "staff": View(_("Staff changes"), [Q(kind="staff"), Q(kind="erasure")]),
}


class Position(NamedTuple):
    """Where a page ended."""

    at: datetime
    id: int

    def __str__(self) -> str:
        return f"{(self.at - EPOCH) // MICROSECOND}_{self.id}"

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises ValueError or OverflowError."""
        microseconds, entry_id = map(int, text.split("_"))
        return cls(EPOCH + microseconds * MICROSECOND, entry_id)


@dataclass(frozen=True)
class Search:
    """A blank matches everything. `until` is exclusive."""

    # A part of a person's name, a tool, or the id of a person, record, approval or call.
    q: str = ""
    view: str = ""
    kind: str = ""
    approval_id: str = ""
    actor_id: str = ""
    record_id: str = ""
    tool: str = ""
    outcome: str = ""
    access: str = ""
    call_id: UUID | None = None
    since: datetime | None = None
    until: datetime | None = None

    def within(self, entries: QuerySet[AuditEntry]) -> list[QuerySet[AuditEntry]]:
        """Queries whose union is what the search finds."""
        uses_index = self.q or self.actor_id or self.record_id or self.call_id
        tenants = finding.tenants_of(entries) if uses_index else None
        conditions = [self._by_outcome()]
        if self.q:
            conditions.append(self._guesses(tenants))
        if self.actor_id:
            conditions.append(finding.by_people(tenants, self.actor_id, or_name=False))
        if self.record_id:
            conditions.append(finding.with_term(tenants, self.record_id, "record"))
        if self.call_id:
            conditions.append(finding.with_term(tenants, self.call_id, "call"))

        exact = {"kind": self.kind, "approval_id": self.approval_id, "access": self.access}
        entries = entries.filter(**{key: value for key, value in exact.items() if value})
        if self.tool:
            entries = entries.filter(searchable("tool"), tool=self.tool)
        limits = {"found_at__gte": self.since, "found_at__lt": self.until}
        span = Q(**{key: value for key, value in limits.items() if value})
        # One `filter` for each condition, so that each gets its own join to the index.
        found = [reduce(QuerySet.filter, all_of, entries) for all_of in product(*conditions)]
        return [_with_position(matches).filter(span) for matches in found]

    def _guesses(self, tenants: finding.Tenants) -> list[Q]:
        guesses = [
            *(searchable("tool") & Q(tool=tool) for tool in {self.q.strip(), fold(self.q)}),
            *finding.by_people(tenants, self.q, or_name=True),
            *finding.with_term(tenants, self.q, "record", "approval"),
        ]
        with suppress(ValueError):
            guesses += finding.with_term(tenants, UUID(fold(self.q)), "call")
        return guesses

    def _by_outcome(self) -> list[Q]:
        """Entries that have always had the outcome, and writes that came to have it."""
        view = VIEWS[self.view] if self.view else View("", [Q()])
        outcomes = view.outcomes
        if self.outcome:
            if outcomes and self.outcome not in outcomes:
                return []
            outcomes = [self.outcome]
        if not outcomes:
            return view.any_of
        either = [*(Q(outcome=code) for code in outcomes), finding.overruled()]
        if OK in outcomes:
            # The index does not mark a write as overruled when its job succeeds.
            either.append(Q(outcome=HELD))
        return [part & way & ending_as(*outcomes) for part in view.any_of for way in either]


def _with_position(entries: QuerySet[AuditEntry]) -> QuerySet[AuditEntry]:
    """Names the columns to page by: those of the search index, if the query joins it."""
    if Term._meta.db_table in entries.query.table_map:
        return entries.alias(found_at=F("terms__at"), found_id=F("terms__entry_id"))
    return entries.alias(found_at=F("at"), found_id=F("id"))


def newest_positions(
    alternatives: list[QuerySet[AuditEntry]], limit: int, after: Position | None = None
) -> list[Position]:
    older = _beyond(after, "lt") if after else Q()
    return _positions(alternatives, older, ("-at", "-id"), limit)


def position_a_page_before(
    alternatives: list[QuerySet[AuditEntry]], limit: int, after: Position
) -> Position | None:
    """The `after` position of the previous page, or None if that is the first page."""
    found = _positions(alternatives, _beyond(after, "gt"), ("at", "id"), limit)
    return found[-1] if len(found) == limit else None


def _beyond(position: Position, side: str) -> Q:
    past = Q((f"found_at__{side}", position.at)) | Q((f"found_id__{side}", position.id))
    return Q((f"found_at__{side}e", position.at)) & past


def _positions(
    alternatives: list[QuerySet[AuditEntry]], beyond: Q, order: tuple[str, str], limit: int
) -> list[Position]:
    if not alternatives:
        return []
    by_index = [f"-found_{name[1:]}" if name[0] == "-" else f"found_{name}" for name in order]
    # Sealed and unsealed entries are in different indexes. One statement reads both, so an entry
    # that is being sealed is seen exactly once.
    first, *rest = (
        _with_position(entries)
        .filter(half, beyond)
        .order_by(*by_index)
        .values_list("at", "id")[:limit]
        for entries in alternatives
        for half in (SEALED, UNSEALED)
    )
    return [Position(*row) for row in first.union(*rest).order_by(*order)[:limit]]


def positions_in_one_batch(positions: list[Position]) -> list[Position]:
    """The leading positions whose entries, with arguments and results, fit in one batch."""
    sizes = dict(entries_at(positions).values_list("id", DETAILS_SIZE))
    return fitting([(position, sizes.get(position.id, 0)) for position in positions])


def entries_at(positions: list[Position]) -> QuerySet[AuditEntry]:
    ids = [position.id for position in positions]
    return with_final_outcome(AuditEntry.objects.filter(pk__in=ids)).order_by("-at", "-id")


def newest(entries: QuerySet[AuditEntry], limit: int) -> QuerySet[AuditEntry]:
    """The latest of some entries, as `order_by("-at")[:limit]` would give, but from the indexes."""
    return entries_at(newest_positions([entries], limit)).defer(*BULKY)
