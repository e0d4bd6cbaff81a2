from collections.abc import Iterable
from contextlib import suppress
from uuid import UUID

from relayport_tenants.base.errors import Conflict
from relayport_tools.jobs.ending import cancel
from relayport_tools.jobs.models import Approval, Job, ResultPage


def erase_jobs(call_ids: Iterable[UUID]) -> None:
    """Blank who asked, for what, and what came of it. Unfinished jobs are cancelled."""
    jobs = Job.objects.filter(call_id__in=call_ids)
    jobs.update(actor=None, arguments="", error_message="", progress_message="", retry_reason="")
    for job in jobs.filter(status__in=Job.OPEN):
        with suppress(Conflict):
            cancel(job)
    Approval.objects.filter(job__in=jobs).update(note="")
    ResultPage.objects.filter(job__in=jobs).delete()
