import json

import jsonschema_rs
import pytest
from django.core.management import CommandError, call_command

from relayport_tools import contract
from relayport_tools.manifests.schemas import published_schema
from tests.tools.selftest.connector import entry, sample_manifest


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "released.json"
    path.write_text(json.dumps(sample_manifest()))
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_same_manifest_saved_another_way_has_no_changes(old, tmp_path, capsys, encoding):
    manifest = sample_manifest()
    manifest["tools"].reverse()
    text = json.dumps(manifest, ensure_ascii=False, indent=2, sort_keys=True)
    (new := tmp_path / "next.json").write_text(text, encoding=encoding, newline="\r\n")

    call_command("manifest", "diff", old, new)

    assert capsys.readouterr().out == "No breaking changes.\n"


def with_tools(*tools):
    return json.dumps({"tools": tools}).encode()


TOOL = entry("orders.get", "read", "", [])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "not readable as JSON"),
        (b'{"tools": [],\n?}', "line 2"),
        (b'{"tools":\n[],}', "line 2"),
        (b"\xff\x00\xfe", "not readable as JSON"),
        (b"[" * 100_000, "not readable as JSON"),
        (b'{"tools": [], "a": NaN}', "NaN"),
        (b'{"tools": [], "a": 1e999}', "1e999"),
        (b" " * (20 * 2**20 + 1), "larger than 20 MB"),
        (rb'{"tools": [], "version": "\ud800"}', "surrogates"),
        (b"[]", "not a manifest"),
        (b'{"error": {"code": "unauthorized"}}', '"tools" is a required'),
        (with_tools({**TOOL, "access": "admin"}), "tools/0/access"),
        (with_tools(TOOL, TOOL), "orders.get is listed more than once"),
        (with_tools({**TOOL, "inputSchema": {"properties": []}}), "invalid inputSchema"),
        (with_tools({**TOOL, "inputSchema": {"$ref": "#/gone"}}), "/gone"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_exits_2_and_names_the_cause(old, tmp_path, content, cause):
    new = tmp_path / "next.json"
    if content is not None:
        new.write_bytes(content)

    with pytest.raises(CommandError, match=r"next\.json") as refused:
        call_command("manifest", "diff", old, new)

    assert cause in str(refused.value)
    assert refused.value.returncode == 2


@pytest.mark.parametrize("name", ["manifest", "event"])
def test_our_schemas_are_valid_and_marked_as_ours(name):
    schema = published_schema(name)

    jsonschema_rs.meta.validate(schema)
    assert "not OrgRelay's own" in schema["description"]


def test_the_manifest_schema_follows_the_contract():
    schema = published_schema("manifest")

    jsonschema_rs.validate(schema, sample_manifest())
    assert not jsonschema_rs.is_valid(schema, {**sample_manifest(), "tools": []})
    assert schema["properties"]["spec"]["const"] == contract.SPEC
    assert schema["properties"]["tools"]["maxItems"] == contract.MAX_TOOLS
    name = schema["$defs"]["tool"]["properties"]["name"]
    assert name["pattern"] == f"^{contract.TOOL_NAME.pattern}$"
