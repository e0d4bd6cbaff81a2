from relayport.testing.kit import Kit
from relayport_tools.approvals.deciding import approve
from relayport_tools.jobs.models import Approval

run_jobs = Kit().run_jobs


def request_of(answer):
    return Approval.objects.get(public_id=answer["approval"]["id"])


def job_of(connector, answer):
    return connector.call("jobs.get", {"job_id": answer["job_id"]})


def approve_and_run(answer, approver):
    approve(request_of(answer), approver)
    run_jobs()
    return request_of(answer).job
