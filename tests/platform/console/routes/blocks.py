from relayport_tenants.models import BlockedActor
from tests.platform.console import records
from tests.platform.console.routes import EVERYONE, OPERATORS, api, model_page

PERSON = {"actor_id": "u_9"}

ROUTES = [
    model_page("GET", BlockedActor, "changelist", EVERYONE, lists="block"),
    model_page("GET", BlockedActor, "add", OPERATORS, in_tenant=True),
    model_page("POST", BlockedActor, "add", OPERATORS, in_tenant=True, data=PERSON, status=302),
    model_page("GET", BlockedActor, "change", EVERYONE, records.block, of_acme=True),
    model_page("POST", BlockedActor, "unblock", OPERATORS, records.block, of_acme=True),
    api("GET", "blocked-list", EVERYONE, lists="block"),
    api("POST", "blocked-list", OPERATORS, data=PERSON),
    api("DELETE", "blocked-detail", OPERATORS, args=records.pk_of(records.block)),
]
