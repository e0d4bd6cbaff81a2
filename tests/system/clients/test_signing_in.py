"""From the MCP URL alone to an approved write, with each official client's own OAuth flow."""

from uuid import uuid4

import pytest

from tests.fixtures.official_clients import approve, consent, expire_access_tokens, follow_link

pytestmark = pytest.mark.needs("chromium")


def new_member(deployment, erp, name, access):
    """Returns the member's actor id and sign-in link."""
    members, actor_id = f"tenants/{erp.slug}/members/", f"u_{uuid4().hex}"
    fields = {"actor_id": actor_id, "name": name, "access": access, "role": "manager"}
    added = deployment.api("POST", members, json=fields)
    assert added.status_code == 201, added.text
    return actor_id, deployment.api("POST", f"{members}{added.json()['id']}/link/").json()["url"]


def test_a_client_signs_in_reads_refreshes_and_sees_its_write_once_approved(
    deployment, erp, page, start_client
):
    asker, askers_link = new_member(deployment, erp, "Sample Asker", "member")
    _, approvers_link = new_member(deployment, erp, "Sample Approver", "approver")
    tenant_name = deployment.api("GET", f"tenants/{erp.slug}/").json()["name"]
    write = {"sku": "TEST-1", "delta": 3, "reason": "Found <b>three</b> more"}
    before = erp.on_hand()

    with start_client(f"{erp.url}/t/{erp.slug}/mcp") as client:
        follow_link(page, askers_link)
        assert {"inventory.adjust", "jobs.get"} <= set(consent(page, client, tenant_name))
        assert client.call("inventory.get", sku="TEST-1")["on_hand"] == before

        assert expire_access_tokens(deployment.sql, asker) == 1
        assert client.call("inventory.get", sku="TEST-1")["on_hand"] == before

        held = client.call("inventory.adjust", **write)
        assert (held["ok"], held["approval"]["status"]) == (False, "pending")
        assert client.call("jobs.get", job_id=held["job_id"])["status"] == "waiting"
        assert erp.on_hand() == before

        follow_link(page, approvers_link)
        approve(page, held["approval"]["url"], "Sample Asker", "Sample client", write["reason"])
        job = client.finished(held["job_id"])

    assert job["status"] == "succeeded", job
    assert job["result"]["on_hand"] == erp.on_hand() == before + 3
    assert expire_access_tokens(deployment.sql, asker) == 1
    reads = {"actor_id": asker, "tool": "inventory.get"}
    log = deployment.api("GET", f"tenants/{erp.slug}/audit/", params=reads).json()["results"]
    assert [entry["outcome"] for entry in log] == ["ok", "ok"]
