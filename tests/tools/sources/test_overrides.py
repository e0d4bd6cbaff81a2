"""Overrides by the API, in admin and in a choices file, and what they do to a call."""

import json

import yaml
from django.core.files.uploadedfile import SimpleUploadedFile

from relayport.console.links import admin_url
from relayport_tenants.audit.models import AuditEntry
from relayport_tools.sources.models import Source, SourceTool
from tests.tools.sources.formats.samples import openapi
from tests.tools.sources.shop import data, paths
from tests.tools.sources.test_reimporting import entries, source_command

OVERRIDES = {
    "prefix": "shop",
    "fails_when": "state == 'no' && why",
    "record_id": "ref",
    "sensitive": ["size"],
    "not_sensitive": ["pin"],
    "paging": {"style": "offset", "start": "offset", "first": 1},
    "resend_seconds": 0,
}


def logged(action):
    return json.loads(AuditEntry.objects.filter(tool=action).latest("pk").arguments_json)["after"]


def test_overrides_are_audited_reach_calls_and_outlast_a_reimport(api, acme, upstream):
    assert OVERRIDES.items() <= api.patch("sources/shop/", OVERRIDES).json().items()
    assert logged("source.update") == OVERRIDES
    api.patch("sources/shop/tools/widgets.create/", {"record_id": "made.ref"})
    assert logged("source.edit_tool") == {"record_id": "made.ref"}
    described = json.loads(openapi(paths()))
    assert api.post("sources/shop/reimport/", {"document": described}).json()["changes"] == []

    upstream.default = data({"id": "1", "ref": "A", "made": {"ref": "B"}})
    assert acme.call("widgets.create").result["id"] == "B"
    upstream.default = data({"state": "no", "why": "Out of stock"})
    assert "Out of stock" in acme.call("widgets.get", {"id": "1"}).message
    upstream.default = data([])
    acme.call("widgets.list")
    assert "offset=1" in upstream.requests[-1].path

    for path in ("sources/shop/", "sources/shop/tools/widgets.list/"):
        refusal = api.patch(path, {"paging": {"style": "page", "start": "nowhere"}})
        assert refusal.status_code == 400 and "nowhere" in refusal.text
    refusal = api.patch("sources/shop/tools/widgets.list/", {"trim": "{n: nmae}"})
    assert refusal.status_code == 400 and "no field nmae" in refusal.text


def test_a_source_s_own_settings_are_saved(api, source):
    api.patch("sources/shop/", {"idempotency_header": "X-Once"})
    assert api.get("sources/shop/").json()["idempotency_header"] == "X-Once"


def test_paging_that_would_break_callers_needs_a_new_version(api, acme, upstream):
    for path in ("sources/shop/", "sources/shop/tools/widgets.list/"):
        refusal = api.patch(path, {"paging": False})
        assert refusal.status_code == 400 and "cursor was removed" in refusal.text
    body = {"document": json.loads(openapi(paths())), "paging": "none"}
    assert api.post("sources/shop/reimport/", body).status_code == 409
    assert api.post("sources/shop/reimport/", body | {"new_versions": True}).status_code == 200

    tools = entries(acme)
    assert "cursor" in tools["widgets.list"]["inputSchema"]["properties"]
    assert set(tools["widgets.list_v2"]["inputSchema"]["properties"]) == {
        "colour",
        "offset",
        "limit",
    }


def test_a_choices_file_keeps_every_override(source, api, tmp_path):
    api.patch("sources/shop/", OVERRIDES)
    api.patch("sources/shop/tools/widgets.list/", OVERRIDES | {"paging": False})
    file, exported = tmp_path / "shop.yaml", source_command("export", "shop")
    chosen = yaml.safe_load(exported)
    assert OVERRIDES.items() <= chosen.items()
    assert (OVERRIDES | {"paging": "none"}).items() <= chosen["tools"]["widgets.list"].items()

    file.write_text(exported)
    (tmp_path / "shop-api.yaml").write_bytes(source.document)
    source_command("apply", file, "--check")
    api.delete("sources/shop/")
    source_command("apply", file)
    assert source_command("export", "shop") == exported

    file.write_text(yaml.safe_dump({key: chosen[key] for key in chosen.keys() - OVERRIDES.keys()}))
    source_command("apply", file)
    assert Source.objects.get().overrides == {}


def test_admin_imports_with_a_prefix_and_sets_overrides(as_admin):
    upload = SimpleUploadedFile("shop.json", openapi(paths()))
    form = {"name": "shop", "prefix": "shop", "file": upload}
    url = as_admin.post("/admin/sources/import/", form)["Location"]
    line, review = "widgets.shop_list GET /{account}/widgets", as_admin.get(url).text
    assert line in review and "start: offset" in review
    as_admin.post(url, {"tick": line})
    tool = SourceTool.objects.get(name="widgets.shop_list", source__prefix="shop")

    typed = OVERRIDES | {"paging": "style: offset, start: offset, first: 1", "access": "read"}
    for page in (admin_url(tool.source), admin_url(tool)):
        assert "JMESPath expression:" in as_admin.post(page, typed | {"record_id": "{"}).text
        assert as_admin.post(page, typed).status_code == 302
        assert "first: 1" in as_admin.get(page).text
    assert Source.objects.get().overrides == SourceTool.objects.get().overrides == OVERRIDES
