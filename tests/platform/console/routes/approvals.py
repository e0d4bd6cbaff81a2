from relayport_tools.jobs.models import Approval
from tests.platform.console import records
from tests.platform.console.routes import ADMINS, EVERYONE, api, model_page
from tests.platform.console.routes.events import on_record

DECISION = {"member": records.APPROVER_ID}


def approval(acme):
    return {"id": records.approval(acme).public_id}


ROUTES = [
    model_page("GET", Approval, "changelist", EVERYONE, lists="approval"),
    on_record("GET", Approval, "change", EVERYONE, records.approval),
    api("GET", "approval-list", EVERYONE, lists="approval"),
    api("GET", "approval-detail", EVERYONE, args=approval),
    api("POST", "approval-approve", ADMINS, args=approval, data=DECISION),
    api("POST", "approval-reject", ADMINS, args=approval, data=DECISION),
]
