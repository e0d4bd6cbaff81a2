"""The try-it console and the self-test button."""

import json
from datetime import timedelta

import pytest

from relayport.console.try_it import views
from relayport.console.try_it.schema_form import ArgumentsForm
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.tenants import update_tenant
from relayport_tools.catalogue import registry
from relayport_tools.catalogue.switches import switch_tools
from tests.fixtures.calls import TESTER
from tests.fixtures.console import api_client

TRY = "/admin/tenants/acme/try/"
ADJUST = {"sku": "TEST-1", "delta": -2, "reason": "count"}


def filled(client, tool="inventory.adjust", arguments=ADJUST, **more):
    """The form as a browser would send it."""
    call = client.get(f"{TRY}{tool}/").context["call"]
    form = {f"argument-{name}": value for name, value in arguments.items()}
    return form | {field.name: field.value() or "" for field in call} | more


def send(client, form, tool="inventory.adjust"):
    return client.post(f"{TRY}{tool}/", form)


def test_a_read_goes_through_the_pipeline_under_the_admins_name(acme, as_support):
    page = send(as_support, {"argument-sku": "TEST-1", "role": "owner"}, "inventory.get")

    entry = AuditEntry.objects.get(kind="call")
    assert (entry.transport, entry.arguments) == ("admin", {"sku": "TEST-1"})
    assert (entry.actor["name"], entry.actor["role"]) == (as_support.user.username, "")
    assert page.context["trial"].body["on_hand"] == acme.on_hand()


def test_a_live_write_needs_a_confirmation_and_a_reload_does_not_write_twice(acme, as_admin):
    before, form = acme.on_hand(), filled(as_admin)
    assert "This field is required" in send(as_admin, form).text
    assert acme.on_hand() == before

    first, reload = (send(as_admin, form | {"confirm": "on"}) for _ in range(2))
    assert "Nothing was written again" in reload.text
    assert acme.on_hand() == before - 2

    send(as_admin, form | {"confirm": "on", "key": first.context["call"]["key"].value()})
    assert acme.on_hand() == before - 4


def test_a_form_that_may_have_outlived_its_key_is_refused(acme, as_admin, monkeypatch):
    monkeypatch.setattr(views, "FORM_LIFE", timedelta(seconds=-1))
    assert "too old" in send(as_admin, filled(as_admin, confirm="on")).text
    assert not AuditEntry.objects.filter(kind="call").exists()


def test_support_writes_only_on_a_sandbox(acme, as_support):
    before, form = acme.on_hand(), filled(as_support, confirm="on")
    body = {
        "tool": "inventory_adjust",
        "arguments": ADJUST,
        "confirm": True,
        "idempotency_key": "k",
    }
    assert send(as_support, form).status_code == 403
    assert api_client("support").post("tenants/acme/try/", body).status_code == 403

    update_tenant(TESTER, acme.tenant, sandbox=True)
    send(as_support, filled(as_support))
    assert acme.on_hand() == before - 2


def test_the_api_needs_a_confirmation_and_a_key_of_its_own(acme, api):
    before = acme.call("inventory.adjust", ADJUST, key="k")["on_hand"]
    body = {"tool": "inventory.adjust", "arguments": ADJUST}
    for field, value in (("confirm", True), ("idempotency_key", "k")):
        assert list(api.post("tenants/acme/try/", body).json()["error"]["fields"]) == [field]
        body[field] = value

    outcomes = [api.post("tenants/acme/try/", body).json()["outcome"] for _ in range(2)]
    assert (outcomes, acme.on_hand()) == (["ok", "replayed"], before - 2)


def test_switches_and_audiences_hold_for_staff_too(acme, as_admin):
    def outcome(**more):
        form = filled(as_admin, "inventory.get", {"sku": "TEST-1"}, **more)
        return send(as_admin, form, "inventory.get").context["trial"].reply.outcome

    switch_tools(TESTER, [acme.tenant], ["inventory.get"], allowed_roles=["owner"])
    assert (outcome(), outcome(role="member")) == ("ok", "forbidden")
    switch_tools(TESTER, [acme.tenant], ["inventory.get"], enabled=False)
    assert outcome() == "unknown_tool"


def test_arguments_can_be_json_and_stay_text_on_the_page(acme, as_admin):
    url = f"{TRY}inventory.get/?json"
    assert "not valid JSON" in as_admin.post(url, {"arguments": "{"}).text
    page = as_admin.post(url, {"arguments": json.dumps({"sku": "<script>x</script>"})})
    assert page.context["trial"].reply.outcome == "not_found"
    assert "<script>x" not in page.text


def test_every_tool_has_a_form(acme, as_admin):
    for name, tool in registry.python_tools().items():
        form = as_admin.get(f"{TRY}{name}/").context["form"]
        assert list(form.fields) == list(tool.input_schema.get("properties", {}))


@pytest.mark.parametrize(
    ("schema", "typed", "sent"),
    [
        ({"type": "string"}, "007", "007"),
        ({"type": "integer"}, "0", 0),
        ({"type": "number"}, "19.90", 19.9),
        ({"type": "boolean"}, "false", False),
        ({"enum": [1, "1"]}, '"1"', "1"),
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, "5", 5),
        ({"type": "array", "items": {"type": "string"}}, "[]", []),
        (True, '{"any": 1}', {"any": 1}),
        ({"type": "integer", "default": 20}, "", ...),
        ({"type": "number"}, "1e999999", None),
        ({"type": "number"}, "0." + "1" * 39, None),
        ({"type": "object"}, "[" * 100 + "]" * 100, None),
    ],
)
def test_a_field_gives_the_type_that_the_schema_asks_for(schema, typed, sent):
    form = ArgumentsForm({"properties": {"x": schema}}, {"argument-x": typed})
    assert form.is_valid() == (sent is not None)
    if sent is not None:
        assert json.dumps(form.arguments) == json.dumps({} if sent is ... else {"x": sent})


def test_a_sensitive_argument_is_not_shown_again():
    schema = {"properties": {"pin": {"type": "string", "x-sensitive": True}}}
    assert "4711" not in str(ArgumentsForm(schema, {"argument-pin": "4711"})["pin"])


def test_the_self_test_reads_only_and_leaves_no_token(acme, as_support, api, settings):
    settings.RELAYPORT_TOOLSETS = ["relayport_erp.toolsets"]
    page = as_support.post("/admin/tenants/acme/self-test/", {"transport": "mcp"})
    over_rest = api.post("tenants/acme/self-test/", {"transport": "rest"}).json()

    for report, transport in ((page.context["report"].as_json(), "mcp"), (over_rest, "rest")):
        assert [check for check in report["checks"] if check["status"] == "fail"] == []
        assert report["transport"] == transport
        assert report["counts"]["pass"] > 10
    calls = AuditEntry.objects.filter(kind="call", outcome="ok")
    assert set(calls.values_list("access", flat=True)) == {"read"}
    assert calls.filter(token_name=f"Self-test by {as_support.user.username}").exists()
    assert acme.tenant.tokens.count() == 1
