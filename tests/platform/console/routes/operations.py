from tests.platform.console import records
from tests.platform.console.routes import EVERYONE, OPERATORS, api, page

write = {"args": records.pk_of(records.unknown_write), "of_acme": True}


def job(acme):
    return {"job_id": records.job(acme).job_id}


ROUTES = [
    page("GET", "jobs", EVERYONE, lists="job"),
    page("GET", "tenant-jobs", EVERYONE, lists="job"),
    page("GET", "job", EVERYONE, args=job, of_acme=True),
    page("POST", "job-cancel", OPERATORS, args=job, of_acme=True),
    api("GET", "all-job-list", EVERYONE, lists="job"),
    api("GET", "job-list", EVERYONE, lists="job"),
    api("GET", "job-detail", EVERYONE, args=job),
    api("POST", "job-cancel", OPERATORS, args=job),
    page("GET", "unknown-writes", EVERYONE, lists="unknown write"),
    page("GET", "unknown-write", EVERYONE, **write),
    page("POST", "unknown-write", OPERATORS, data={"carried_out": "no"}, status=302, **write),
    api("GET", "unknown-write-list", EVERYONE, lists="unknown write"),
    api("GET", "unknown-write-detail", EVERYONE, **write),
    api("POST", "unknown-write-settle", OPERATORS, data={"carried_out": True}, **write),
]
