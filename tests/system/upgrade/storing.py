"""One of everything, stored by the release.

To add a kind, write a function here, list it in `KINDS`, and test what it returns, which is
`kept.<its name>`, in `test_upgrade.py`.
"""

import json
from base64 import urlsafe_b64encode

from tests.fixtures.waiting import wait_until
from tests.system.upgrade.release import PATIENCE
from tests.tools.sources.formats.samples import TEXT, body, openapi, record, returning

ARGUMENTS = {
    "whole": '{"amount": 1}',
    "float": '{"amount": 2.0}',
    "fraction": '{"amount": 0.1, "price": 19.90}',
    "exponent": '{"amount": 1e22, "extra": {"tiny": 1e-7, "zero": -0.0}}',
    "rounded": '{"price": 99999999999999.99}',
    "wide": '{"extra": {"iccid": 89860012345678901234}}',
    "nested": '{"extra": {"z": [1.50, 2, null, true], "a": "界\\n"}, "price": "1.10"}',
    "sensitive": '{"pin": "sample-pin"}',
    "refused": '{"amount": -1}',
}


def tenants(site, world):
    plan = site.manage("GET", "tools/?limit=500")["results"]
    tools = [tool["name"] for tool in plan if tool["name"].startswith("ledger.")]
    for slug, external_id in (("acme", "7"), ("globex", "8")):
        site.manage("PATCH", f"tenants/{slug}/", {"external_id": external_id})
        for tool in tools:
            site.manage("PATCH", f"tenants/{slug}/tools/{tool}/", {"enabled": True})
    site.read("ledger.post", {"amount": 888}, tenant="globex")


def code(site, world):
    in_worker = site.ended(site.read("ledger.code_later")["job_id"])["result"]
    return site.read("ledger.code")["folders"] + in_worker["folders"]


def credentials(site, world):
    def issue(kind):
        return site.manage("POST", f"tenants/acme/{kind}/", {"name": "Sample", "scopes": ["read"]})

    live, revoked, client = issue("tokens"), issue("tokens"), issue("clients")
    site.manage("POST", f"tenants/acme/tokens/{revoked['id']}/revoke/")
    login = client["client_id"], client["client_secret"]
    granted = site.http.post("/oauth/token", auth=login, data={"grant_type": "client_credentials"})
    return {
        "live": [live["token"], granted.json()["access_token"]],
        "revoked": revoked["token"],
        "client": login,
    }


def events(site, world):
    fields = {"url": world.hooks.url, "headers": {"X-Sample": "sample-header"}}
    secret = site.manage("POST", "tenants/acme/endpoints/", fields)["secret"]
    site.read("ledger.post", {"amount": 50})
    wait_until(lambda: world.hooks.requests, PATIENCE)
    return {"secret": secret, "sent": world.hooks.requests[0].verified(secret)}


def keys(site, world):
    answers = {key: site.write("ledger.post", text, key) for key, text in ARGUMENTS.items()}
    assert [key for key, answer in answers.items() if not answer.is_success] == ["refused"]
    return answers


def approvals(site, world):
    writes = [
        ('{"amount": 11}', "first-key", "apr-many"),
        ('{"amount": 11}', "second-key", "apr-many"),
        ('{"amount": 12}', "third-key", "apr-many"),
        ('{"amount": 11}', "", "apr-many"),
        ('{"amount": 13}', "only-key", "apr-keyed"),
        ('{"amount": 14}', "", "apr-keyless"),
        ('{"amount": 14}', "", "apr-keyless"),
    ]
    answers = [(write, site.write("ledger.post", *write).json()) for write in writes]
    assert len({answer["id"] for _, answer in answers}) == len(writes)
    return answers


def held_writes(site, world):
    writes = {}
    for tool in ("send", "send_later"):
        for verdict in ("done", "undone"):
            name = f"unclear-{tool}-{verdict}"
            writes[name] = f"ledger.{tool}", world.marking(name), name, f"apr-{name}"
            site.write(*writes[name])
            wait_until(lambda name=name: site.held(f"apr-{name}"), PATIENCE, interval=0.3)
    return writes


def finished_jobs(site, world):
    written = site.write("ledger.post_later", '{"amount": 21}', "finished-job").json()
    refused = site.write("ledger.post_later", '{"amount": -1}').json()
    report = site.read("ledger.report", {"rows": 1200})
    assert len(site.result_pages(report["job_id"])) > 1
    return {
        "answer": written,
        "ended": [site.ended(job["job_id"]) for job in (written, refused)],
        "report": report["job_id"],
    }


def sources(site, world):
    widget = record(id=TEXT, name=TEXT)
    paths = {"/widgets": {"post": {"requestBody": body(widget), "responses": returning(widget)}}}
    shop = {"document": openapi(paths).decode(), "base_url": world.shop.url}
    for name, origin in {"shop": shop, **world.servers}.items():
        site.manage("POST", "sources/", {"name": name, **origin})
        fields = {"source": name, "auth": "bearer", "secret": f"sample-{name}-secret"}
        site.manage("POST", "tenants/acme/connections/", fields | {"enable_tools": True})
    site.manage("PATCH", "sources/memos/tools/memos.list/", {"access": "read"})
    writes = [
        ("widgets.create", '{"name": "Old"}', "openapi"),
        ("note.create", '{"text": "Old"}', "graphql"),
        ("memos.add", '{"text": "Old"}', "mcp"),
    ]
    answers = [(write, site.write(*write).json()) for write in writes]
    assert all(answer.get("ok") for _, answer in answers), answers
    return answers


def audit(site, world):
    files = {name: world.folder / name for name in ("log.jsonl", "key.pem")}
    files["key.pem"].write_text(site.api("GET", "seals/public-key/").text)
    files["log.jsonl"].write_bytes(site.api("GET", "tenants/acme/audit/export/").content)
    assert "apr-many" in files["log.jsonl"].read_text()
    return files


def people(site, world):
    actor = {"id": "U_Sample", "name": "Sample 欧阳明"}
    response = site.http.post(
        "/t/acme/tools/ledger.post",
        json={"arguments": {"amount": -1, "extra": {"order": "SO-77"}}},
        headers={
            "Authorization": f"Bearer {site.tenant()['token']}",
            "X-OrgRelay-Actor": urlsafe_b64encode(json.dumps(actor).encode()).decode().rstrip("="),
        },
    )
    assert not response.is_success
    return actor


def queued_jobs(site, world):
    """Stored last, once the job worker is frozen."""
    writes = {
        "inside": ("ledger.post_later", json.dumps({"amount": 31.0}), "queued", "apr-queued"),
        "outside": ("ledger.send_later", world.marking("queued"), "queued-send", "apr-send"),
    }
    return {name: (write, site.write(*write).json()["job_id"]) for name, write in writes.items()}


KINDS = [
    tenants,
    code,
    credentials,
    events,
    keys,
    approvals,
    held_writes,
    finished_jobs,
    sources,
    people,
    audit,
]
