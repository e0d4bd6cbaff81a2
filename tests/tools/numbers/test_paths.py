"""One amount and one long integer, from the request to all that is stored and shown."""

from decimal import Decimal

from relayport.testing.kit import Caller, Kit
from relayport_events.models import Event
from relayport_events.webhooks import encode_event
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.tenants import update_tenant
from tests.fixtures.calls import TESTER
from tests.tools.numbers.wire import AMOUNT, NEIGHBOUR, SERIAL, call, exactly

SENT = f'{{"amount":{AMOUNT},"serial":{SERIAL}}}'
VALUES = exactly(SENT)


def numbers(value):
    return {name: value[name] for name in VALUES}


def test_the_result_its_replay_the_event_and_the_log(connector):
    first, again = (call(connector, "sums.pay", SENT, "k") for _ in range(2))
    assert (numbers(first), again) == (VALUES, first)
    assert exactly(encode_event(Event.objects.get()))["data"] == VALUES
    entry = AuditEntry.objects.get(tool="sums.pay", outcome="ok")
    assert exactly(entry.arguments_json) == numbers(exactly(entry.result_json)) == VALUES
    other = call(connector, "sums.pay", SENT.replace(AMOUNT, NEIGHBOUR), "k")
    assert other["error"]["code"] == "idempotency_conflict"


def test_another_spelling_of_a_number_is_a_replay(connector):
    answers = [call(connector, "sums.pay", f'{{"amount":{n}}}', "k") for n in ("1", "1.0", "1e0")]
    assert answers == [answers[0] | {"ok": True}] * 3


def test_a_job(acme):
    job_id = call(acme, "sums.pay_later", SENT, "k")["job_id"]
    Kit().run_jobs()
    assert numbers(call(acme, "jobs.get", f'{{"job_id":"{job_id}"}}')["result"]) == VALUES


def test_an_event_that_is_posted(acme):
    body = f'{{"type":"orders.created","data":{SENT}}}'.encode()
    assert acme.with_token(scopes=["events"]).send("events", body).status_code == 202
    assert exactly(encode_event(Event.objects.get()))["data"] == VALUES


def test_staff_try_a_tool_and_read_the_log(acme, api, as_admin):
    update_tenant(TESTER, acme.tenant, sandbox=True)
    path = "/admin/tenants/acme/try/sums.pay/"
    form = {field.name: field.value() or "" for field in as_admin.get(path).context["call"]}
    page = as_admin.post(path, form | {f"argument-{name}": n for name, n in VALUES.items()})
    assert f"&quot;amount&quot;: {AMOUNT}" in page.text

    body = f'{{"tool":"sums.pay","idempotency_key":"k","arguments":{SENT}}}'
    tried = api.post("tenants/acme/try/", body)
    assert numbers(exactly(tried.content)["body"]) == VALUES

    logged = exactly(api.get("audit/", {"tool": "sums.pay"}).content)["results"]
    assert [(each["arguments"], numbers(each["result"])) for each in logged] == [(VALUES,) * 2] * 2


def test_the_testing_kit(acme):
    caller = Caller(acme.tenant, acme.token)
    result = caller.call("sums.pay", {"amount": Decimal(AMOUNT), "serial": SERIAL})
    assert numbers(result) == caller.events[0].data == VALUES
