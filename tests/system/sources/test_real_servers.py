"""Kinto, a GraphQL server and an official-SDK MCP server behind real processes."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from relayport.local.processes import Child, free_port, port_is_free
from tests.fixtures.deployment import Deployment, clean_environment
from tests.fixtures.doc_examples import code_blocks
from tests.fixtures.programs import program
from tests.fixtures.waiting import wait_until
from tests.system.official_client import OfficialClient

SERVERS = Path(__file__).parent / "servers"
TENANTS = ("acme", "globex")
PATH = f"{Path(sys.executable).parent}:{os.environ['PATH']}"


@pytest.fixture(scope="module")
def relayport(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    with Deployment(data_dir=folder / ".relayport", workers=1) as running:
        running.folder = folder
        running.clients = [
            OfficialClient(each["mcp_url"], each["token"]) for each in map(running.tenant, TENANTS)
        ]
        yield running


@contextmanager
def serving(command, port, **variables):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    server = Child("upstream", command, env=clean_environment(PATH=PATH, **variables), **quiet)
    server.start()
    try:
        wait_until(lambda: not port_is_free(port), 60)
        yield
    finally:
        server.stop()


def connect_both(relayport, source):
    for slug in TENANTS:
        fields = {"source": source, "auth": "bearer", "secret": f"key-of-{slug}"}
        made = relayport.api(
            "POST", f"tenants/{slug}/connections/", json=fields | {"enable_tools": True}
        )
        assert made.status_code == 201, made.text


def every_item(client, tool, arguments=None):
    asking = (arguments or {}) | {"limit": 2}
    pages = [client.call(tool, asking)]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(client.call(tool, asking | {"cursor": cursor}))
    assert all(len(page["items"]) <= 2 for page in pages)
    return [item for page in pages for item in page["items"]]


def codes(client, tool, arguments):
    return [client.call(tool, arguments, idempotency_key=tool)["error"]["code"] for _ in range(2)]


@pytest.fixture(scope="module")
def kinto(relayport):
    """Follows docs/sources.md, then gives globex an account too. Yields what the page printed."""
    for name in ("bash", "curl", "jq"):
        program(name)
    port = free_port()

    def here(script):
        script = script.replace("8888", str(port)).replace("http://127.0.0.1:8787", relayport.url)
        return f"cd {relayport.folder}\n" + re.sub(r"\buv run ", "", script)

    def run(script):
        env = clean_environment(PATH=PATH)
        return subprocess.check_output(["bash", "-euc", here(script)], env=env, text=True)

    starting, importing, connecting, calling = [
        code for language, code in code_blocks("sources.md") if language == "sh"
    ][:4]
    with serving(["bash", "-c", here(starting).replace("kinto start", "exec kinto start")], port):
        printed = run(importing + connecting + calling)
        run(connecting.replace("acme", "globex"))
        yield printed


def test_the_page_leads_to_a_first_audited_call(kinto):
    written, logged = map(json.loads, kinto.splitlines()[-2:])
    assert written["ok"] and written["id"]
    assert logged == {"tool": "records.create", "outcome": "ok", "record_id": written["id"]}


def test_kinto_gives_each_tenant_its_own_records(relayport, kinto):
    where = {"collection_id": "tasks"}
    for slug, client in zip(TENANTS, relayport.clients, strict=True):
        for number in (0, 1, 2, 2, 3, 4):
            fields = {"data": {"title": f"{slug} {number}"}}
            made = client.call("records.create", where | fields, idempotency_key=f"task {number}")
            assert made["ok"], made
        rows = every_item(client, "records.list", where)
        titles = sorted(row["title"] for row in rows if row["title"][-1].isdigit())
        assert titles == [f"{slug} {number}" for number in range(5)]
        assert f"{slug} 4" in str(client.call("records.get", where | {"id": made["id"]}))

    theirs = relayport.clients[0].call("records.get", where | {"id": made["id"]})
    assert theirs["error"]["code"] == "not_found"


def test_the_choices_file_of_the_page_applies_and_runs_a_tool_as_a_job(relayport, kinto):
    [text] = [code for language, code in code_blocks("sources.md") if language == "yaml"]
    url = relayport.api("GET", "sources/kinto/").json()["url"]
    file = relayport.folder / "kinto.yaml"
    file.write_text(text.replace("http://127.0.0.1:8888/v1/__api__", url))
    relayport.run("source", "apply", file)
    relayport.run("source", "apply", file, "--check")

    acme = relayport.clients[0]
    started = acme.call("records.create", {"collection_id": "tasks", "data": {"title": "Later"}})
    asking = {"job_id": started["job_id"]}
    wait_until(lambda: acme.call("jobs.get", asking)["status"] == "succeeded", 30)
    assert "Later" in [
        row["title"] for row in every_item(acme, "records.list", {"collection_id": "tasks"})
    ]


def test_graphql(relayport):
    port = free_port()
    with serving([sys.executable, SERVERS / "notes_graphql.py", str(port)], port):
        relayport.run("source", "import", f"http://127.0.0.1:{port}/graphql", "--name=notes")
        connect_both(relayport, "notes")
        for slug, client in zip(TENANTS, relayport.clients, strict=True):
            for number in (0, 1, 1, 2):
                text = {"text": f"{slug} {number}"}
                made = client.call("note.create", text, idempotency_key=f"note {number}")
            texts = [row["text"] for row in every_item(client, "note.list")]
            assert texts == [f"{slug} {number}" for number in range(3)]
            assert client.call("note.get", {"id": made["id"]})["text"] == f"{slug} 2"

        acme = relayport.clients[0]
        assert acme.call("note.get", {"id": made["id"]})["error"]["code"] == "not_found"
        assert codes(acme, "note.create", {"text": "cut me off"}) == ["upstream_error", "conflict"]
        assert len(every_item(acme, "note.list")) == 4

        relayport.api("PATCH", "sources/notes/tools/note.list/", json={"selection": "id"})
        assert every_item(acme, "note.list")[0].keys() == {"id"}


def test_another_mcp_server(relayport, tmp_path):
    port, store = free_port(), tmp_path / "memos"
    store.touch()
    command = [sys.executable, SERVERS / "memos_mcp.py", str(port), store]
    acme = relayport.clients[0]

    with serving(command, port):
        relayport.run("source", "import", f"http://127.0.0.1:{port}/mcp", "--name=memos")
        connect_both(relayport, "memos")
        assert not acme.tools()["memos.list"].annotations.read_only_hint
        agreed, refused = (
            relayport.api("PATCH", f"sources/memos/tools/memos.{name}/", json={"access": "read"})
            for name in ("list", "add")
        )
        assert (agreed.status_code, refused.status_code) == (200, 400)
        for slug, client in zip(TENANTS, relayport.clients, strict=True):
            for _ in range(2):
                assert client.call("memos.add", {"text": slug}, idempotency_key="memo")["ok"]
            assert client.call("memos.list") == {"memos": [{"id": "m0", "text": slug}]}
        first = acme.call("memos.add", {"text": "cut me off"}, idempotency_key="memos.add")
        assert first["error"]["code"] == "upstream_error"

    with serving(command, port, LIST_DESCRIPTION="List your memos, newest last."):
        assert codes(acme, "memos.add", {"text": "cut me off"}) == ["conflict", "conflict"]
        assert store.read_text().count("cut me off") == 1

        assert "waits for review" in acme.call("memos.list")["error"]["message"]
        relayport.run("source", "refresh", "memos", "--tenant=acme")
        assert len(acme.call("memos.list")["memos"]) == 2
