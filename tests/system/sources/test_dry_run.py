import json

from tests.fixtures.deployment import run_relayport
from tests.tools.sources.formats.samples import openapi
from tests.tools.sources.shop import paths


def test_a_dry_run_needs_no_database_and_reports_on_every_operation(tmp_path):
    broken = {"/broken": {"get": {"parameters": [{"$ref": "#/nowhere"}]}}}
    (tmp_path / "api.json").write_bytes(openapi(paths() | broken))
    arguments = ("source", "import", "api.json", "--name=shop", "--dry-run", "--json")
    report = json.loads(run_relayport(*arguments, cwd=tmp_path).stdout)

    assert [tool["name"] for tool in report["tools"]] == [
        "widgets.create",
        "widgets.get",
        "widgets.list",
    ]
    [skipped] = report["skipped"]
    assert skipped["operation"] == "GET /broken" and "nowhere" in skipped["reason"]
