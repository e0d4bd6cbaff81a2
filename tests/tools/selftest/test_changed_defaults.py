import pytest

from relayport_tools.manifests.versioning import breaking_changes, compare_tools


def tools(**rules):
    line = {"type": "object", "properties": {"dry_run": {"type": "boolean", **rules}}}
    lines = {"type": "array", "items": {"$ref": "#/$defs/line"}}
    schema = {"type": "object", "properties": {"lines": lines}, "$defs": {"line": line}}
    return [{"name": "orders.purge", "access": "write", "inputSchema": schema}]


def test_another_default_breaks_callers():
    [change] = compare_tools(tools(default=True), tools(default=False))

    assert change.breaking
    assert change.detail == "argument lines[].dry_run defaults to false instead of true"


@pytest.mark.parametrize("old", [{}, {"default": True}])
def test_a_default_that_is_kept_or_first_stated_does_not(old):
    [change] = compare_tools(tools(**old), tools(default=True, description="Change nothing."))

    assert not change.breaking


def test_an_upstream_with_another_default_can_be_imported_again():
    assert breaking_changes(tools(default=True), tools(default=False)) == []
