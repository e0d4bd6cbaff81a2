from relayport_tools.jobs.models import Job
from relayport_tools.models import IdempotencyKey
from tests.platform.console import records
from tests.platform.console.routes import EVERYONE, OPERATORS, api, model_page
from tests.platform.console.routes.events import on_record, on_ticked

write = {"args": records.pk_of(records.unknown_write), "of_acme": True}


def job(acme):
    return {"job_id": records.job(acme).job_id}


ROUTES = [
    model_page("GET", Job, "changelist", EVERYONE, lists="job"),
    on_ticked(Job, "CancelMany", OPERATORS, records.job),
    on_record("GET", Job, "change", EVERYONE, records.job),
    on_record("POST", Job, "cancel", OPERATORS, records.job),
    model_page("GET", IdempotencyKey, "changelist", EVERYONE, lists="unknown write"),
    on_record("GET", IdempotencyKey, "change", EVERYONE, records.unknown_write),
    on_record(
        "POST",
        IdempotencyKey,
        "change",
        OPERATORS,
        records.unknown_write,
        data={"carried_out": "no"},
        status=302,
    ),
    api("GET", "all-job-list", EVERYONE, lists="job"),
    api("GET", "job-list", EVERYONE, lists="job"),
    api("GET", "job-detail", EVERYONE, args=job),
    api("POST", "job-cancel", OPERATORS, args=job),
    api("GET", "unknown-write-list", EVERYONE, lists="unknown write"),
    api("GET", "unknown-write-detail", EVERYONE, **write),
    api("POST", "unknown-write-settle", OPERATORS, data={"carried_out": True}, **write),
]
