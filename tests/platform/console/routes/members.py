from relayport_tenants.models import Member
from tests.platform.console import records
from tests.platform.console.routes import ADMINS, EVERYONE, api, model_page

PERSON = {"actor_id": "u_9", "name": "Sample Person", "access": "approver", "active": True}
CHANGE = {"name": "Another Sample", "access": "owner", "active": True}
one = records.pk_of(records.member)

ROUTES = [
    model_page("GET", Member, "changelist", EVERYONE, lists="member"),
    model_page("GET", Member, "add", ADMINS, in_tenant=True),
    model_page("POST", Member, "add", ADMINS, in_tenant=True, data=PERSON, status=302),
    model_page("GET", Member, "change", EVERYONE, records.member, of_acme=True),
    model_page(
        "POST", Member, "change", ADMINS, records.member, of_acme=True, data=CHANGE, status=302
    ),
    model_page("GET", Member, "link", ADMINS, records.member, of_acme=True),
    model_page("POST", Member, "link", ADMINS, records.member, of_acme=True),
    api("GET", "member-list", EVERYONE, lists="member"),
    api("POST", "member-list", ADMINS, data=PERSON),
    api("GET", "member-detail", EVERYONE, args=one),
    api("PATCH", "member-detail", ADMINS, args=one, data=CHANGE),
    api("POST", "member-link", ADMINS, args=one),
]
