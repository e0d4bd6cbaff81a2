"""All that happened under one approval, or from one call."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import Http404
from django.utils.translation import gettext as _

from relayport_events.models import Event
from relayport_tenants.audit.models import OK, REPLAYED, AuditEntry
from relayport_tenants.audit.outcomes import CARRIED_OUT, with_final_outcome
from relayport_tenants.audit.stored import DETAILS_SIZE, fitting
from relayport_tools.jobs.models import Job

MAX_ROWS = 200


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

    @property
    def main_entry(self) -> AuditEntry:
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
    story.truncated |= len(story.entries) < len(sizes)
    return story


def story_of(entries: list[AuditEntry]) -> Story:
    """These entries, with the jobs and events that came of them and are still kept."""
    of_calls = Q(call_id__in={entry.call_id for entry in entries}, tenant_id=entries[0].tenant_id)
    jobs = Job.objects.filter(of_calls).defer("arguments").order_by("id")
    events = Event.objects.filter(of_calls).defer("data_json").order_by("id")
    first = list(events.prefetch_related("deliveries__endpoint")[: MAX_ROWS + 1])
    return Story(entries, list(jobs), first[:MAX_ROWS], truncated=len(first) > MAX_ROWS)
