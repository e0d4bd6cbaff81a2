"""Searches the audit log, newest first, with keyset paging and no COUNT or OFFSET."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, Self
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils.translation import gettext_lazy as _

from relayport_tenants.audit.models import (
    FAILURES,
    REFUSALS,
    SEALED,
    SLOW_CALL,
    UNAPPROVED_WRITE,
    UNSEALED,
    AuditEntry,
    searchable,
)
from relayport_tenants.audit.stored import DETAILS_SIZE, fitting
from relayport_tenants.base.errors import InternalError

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
# Large columns that lists do not show, and so do not load.
BULKY = ("arguments_json", "result_json", "removed_json")


class View(NamedTuple):
    title: Any
    # Kept as separate conditions, not joined with OR, so that each can use its own index.
    any_of: list[Q]


VIEWS = {
    "unapproved": View(_("Writes without an approval"), [UNAPPROVED_WRITE]),
    "reused": View(_("Approval used again"), [Q(reuses_approval=True)]),
    "refused": View(_("Refused calls"), [Q(outcome=code, kind="call") for code in REFUSALS]),
    "failed": View(_("Failed calls"), [Q(outcome=code, kind="call") for code in FAILURES]),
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
    """Exact matches; a blank matches everything. `until` is exclusive."""

    # Matched against approval ids, actor ids, record ids, tool names and error references.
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
        exact = {"kind": self.kind, "approval_id": self.approval_id, "outcome": self.outcome}
        exact |= {"access": self.access, "call_id": str(self.call_id or "")}
        limits = {"at__gte": self.since, "at__lt": self.until}
        entries = entries.filter(**{key: value for key, value in (exact | limits).items() if value})
        for field in ("actor_id", "record_id", "tool"):
            if value := getattr(self, field):
                entries = entries.filter(searchable(field), **{field: value})
        views = VIEWS[self.view].any_of if self.view else [Q()]
        return [entries.filter(view, guess) for view in views for guess in self._guesses()]

    def _guesses(self) -> list[Q]:
        if not self.q:
            return [Q()]
        fields = ("actor_id", "record_id", "tool")
        guesses = [Q(approval_id=self.q), *(searchable(f) & Q(**{f: self.q}) for f in fields)]
        with suppress(ValueError):
            # The reference in an error message. Such entries are few, so it needs no index.
            guesses.append(Q(outcome=InternalError.code, call_id=UUID(self.q)))
        return guesses


def newest_positions(
    alternatives: list[QuerySet[AuditEntry]], limit: int, after: Position | None = None
) -> list[Position]:
    older = Q(at__lte=after.at) & (Q(at__lt=after.at) | Q(id__lt=after.id)) if after else Q()
    return _positions(alternatives, older, ("-at", "-id"), limit)


def position_a_page_before(
    alternatives: list[QuerySet[AuditEntry]], limit: int, after: Position
) -> Position | None:
    """The `after` position of the previous page, or None if that is the first page."""
    newer = Q(at__gte=after.at) & (Q(at__gt=after.at) | Q(id__gt=after.id))
    found = _positions(alternatives, newer, ("at", "id"), limit)
    return found[-1] if len(found) == limit else None


def _positions(
    alternatives: list[QuerySet[AuditEntry]], beyond: Q, order: tuple[str, str], limit: int
) -> list[Position]:
    # Sealed and unsealed entries are in different indexes. One statement reads both, so an entry
    # that is being sealed is seen exactly once.
    first, *rest = (
        entries.filter(half, beyond).order_by(*order).values_list("at", "id")[:limit]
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
    return AuditEntry.objects.filter(pk__in=ids).order_by("-at", "-id")


def newest(entries: QuerySet[AuditEntry], limit: int) -> QuerySet[AuditEntry]:
    """The latest of some entries, as `order_by("-at")[:limit]` would give, but from the indexes."""
    return entries_at(newest_positions([entries], limit)).defer(*BULKY)
