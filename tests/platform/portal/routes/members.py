from relayport.portal.oauth.grants import give_grant
from relayport.portal.oauth.models import OAuthGrant
from relayport_tools.jobs.models import Approval
from tests.fixtures.members import as_member, make_member
from tests.platform.portal.routes import Route


def ask(acme, member, tool="inventory.adjust", **arguments):
    arguments = arguments or {"sku": "TEST-1", "delta": 2, "reason": "Recount"}
    answer = as_member(acme, member).call(tool, arguments)
    return Approval.objects.get(public_id=answer["approval"]["id"])


def connect_client(member, name="Sample client"):
    grant = give_grant(
        member,
        client_id="sample",
        client_name=name,
        scopes=["read"],
        redirect_uri="http://127.0.0.1/callback",
        code=f"code-{member.pk}",
        code_challenge="x" * 43,
    )
    OAuthGrant.objects.filter(pk=grant.pk).update(family_secret_hash=f"family-{member.pk}")
    return grant


def own_request(world):
    return [ask(world.acme, world.visitor).public_id]


def anothers_request(world):
    return [ask(world.acme, make_member(world.acme, "u_asker")).public_id]


ROUTES = [
    Route("home", "member"),
    Route("sign-in", "anyone"),
    Route("sign-in", "anyone", "POST"),
    Route("link", "anyone", status=410),
    Route("link", "anyone", "POST", status=410),
    Route("language", "anyone", "POST", data={"language": "id"}),
    Route("sign-out", "member", "POST"),
    Route("inbox", "approver"),
    Route("requests", "member"),
    Route("approval", "member", args=own_request),
    Route("approval", "member", "POST", own_request, {"withdraw": "1"}),
    Route("approval", "approver", args=anothers_request, refusal=404),
    Route("approval", "approver", "POST", anothers_request, {"approve": "1"}, refusal=404),
    Route("connect", "member"),
    Route("revoke-client", "member", "POST", lambda world: [connect_client(world.visitor).pk]),
]
