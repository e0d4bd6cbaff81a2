"""All that happened under one approval, or from one call."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import Http404
from django.utils.translation import gettext as _

from relayport_events.models import Event
from relayport_tenants.audit.models import HELD, OK, REPLAYED, AuditEntry
from relayport_tenants.audit.outcomes import CARRIED_OUT, with_final_outcome
from relayport_tenants.audit.stored import DETAILS_SIZE, fitting
from relayport_tools.jobs.models import Approval, Job

MAX_ROWS = 200
# The action that the log has for each way in which a request ends.
DECISIONS = {
    "approval.approve": Approval.Status.APPROVED,
    "approval.reject": Approval.Status.REJECTED,
    "approval.withdraw": Approval.Status.WITHDRAWN,
    "approval.expire": Approval.Status.EXPIRED,
}


@dataclass(frozen=True)
class Decision:
    """How a held write's wait ended. It is read from the log, which outlives the request."""

    status: str
    label: str
    by: str
    actor_id: str
    at: datetime
    note: str
    own_request: bool

    @classmethod
    def from_entry(cls, entry: AuditEntry) -> "Decision":
        status, details = DECISIONS[entry.tool], (entry.arguments or {}).get("after") or {}
        return cls(
            status=status.value,
            label=str(status.label),
            by=_("Erased") if entry.erased_by else entry.asked_by,
            actor_id=entry.actor_id,
            at=entry.at,
            note=details.get("note", ""),
            own_request=status == Approval.Status.APPROVED and bool(details.get("own_request")),
        )


@dataclass
class Story:
    # Oldest first: calls, replays, the ends of jobs, and staff settling an unknown outcome.
    # Each is an `AuditEntry` with its `final_outcome`.
    entries: list[Any]
    jobs: list[Job]
    events: list[Event]
    # Both count every entry, even when not all are listed. An approval should have one write.
    writes: int = 0
    replays: int = 0
    truncated: bool = False
    decision: Decision | None = None

    @property
    def was_held(self) -> bool:
        return any(entry.outcome == HELD for entry in self.entries)

    @property
    def is_waiting(self) -> bool:
        return any(job.status == Job.Status.WAITING for job in self.jobs)

    @property
    def main_entry(self) -> AuditEntry:
        # Any static token may claim a held write's approval id, but it cannot be the one who asked.
        if self.was_held:
            return next(entry for entry in self.entries if entry.outcome == HELD)
        succeeded = (entry for entry in self.entries if entry.final_outcome == OK)
        return next((entry for entry in succeeded if entry.access == "write"), self.entries[0])

    @property
    def record_entry(self) -> AuditEntry:
        """The one that names the record: a job or a settling learns it after the call."""
        main = self.main_entry
        named = [e for e in self.entries if e.call_id == main.call_id and e.record_id]
        return named[-1] if named else main


def story_of_approval(entries: QuerySet[AuditEntry], approval_id: str) -> Story:
    """`entries` are one tenant's: two tenants may well use the same approval id."""
    under = entries.filter(~Q(approval_id=""), approval_id=approval_id).order_by("at", "id")
    sizes = list(under.values_list("id", DETAILS_SIZE)[: MAX_ROWS + 1])
    if not sizes:
        raise Http404(_("No call carried the approval id %(id)s.") % {"id": approval_id})
    story = story_of(list(with_final_outcome(under).filter(pk__in=fitting(sizes[:MAX_ROWS]))))
    waiting = Job.objects.filter(call_id=OuterRef("call_id"), status__in=Job.UNFINISHED)
    story.writes = under.filter(CARRIED_OUT, ~Exists(waiting)).count()
    story.replays = under.filter(outcome=REPLAYED).count()
    if decided := under.filter(kind=AuditEntry.Kind.STAFF, tool__in=DECISIONS).first():
        story.decision = Decision.from_entry(decided)
    story.truncated |= len(story.entries) < len(sizes)
    return story


def story_of(entries: list[AuditEntry]) -> Story:
    """These entries, with the jobs and events that came of them and are still kept."""
    of_calls = Q(call_id__in={entry.call_id for entry in entries}, tenant_id=entries[0].tenant_id)
    jobs = Job.objects.filter(of_calls).defer("arguments").order_by("id")
    events = Event.objects.filter(of_calls).defer("data_json").order_by("id")
    first = list(events.prefetch_related("deliveries__endpoint")[: MAX_ROWS + 1])
    return Story(entries, list(jobs), first[:MAX_ROWS], truncated=len(first) > MAX_ROWS)
