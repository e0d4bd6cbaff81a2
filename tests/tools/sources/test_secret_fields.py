"""The one rule for secrets, on imported tools."""

import pytest

from relayport_tenants.audit.models import AuditEntry
from relayport_tools.sources.calling.secret_fields import sensitive_fields
from tests.tools.sources.formats.samples import TEXT, body, operation, record, returning
from tests.tools.sources.shop import connect, data, import_shop

CARD = "4242424242424242"
PAYMENT = {
    "requestBody": body(
        record(
            card=record(number=TEXT, cvc=TEXT, holder=TEXT),
            phrase=TEXT | {"format": "password"},
            seat_key=TEXT,
            number=TEXT,
            code=TEXT,
        )
    ),
    "responses": returning(record(id=TEXT, client_secret=TEXT)),
}
ARGUMENTS = {
    "card": {"number": CARD, "cvc": "7391", "holder": "Sample Holder"},
    "phrase": "open sesame",
    "seat_key": "row-seven",
    "number": "5555555555554444",
    "code": "8264",
}
VALUES = (CARD, '"7391"', "Sample Holder", "open sesame", "row-seven", "5555555555554444", '"8264"')
CORRECTIONS = {"sensitive": ["card.holder"], "not_sensitive": ["phrase", "seatKey"]}


def test_the_fields_that_logs_leave_out_can_be_listed():
    tool = operation("post", **PAYMENT)
    assert sensitive_fields(tool) == ["card.number", "client_secret", "cvc", "phrase", "seat_key"]
    corrected = tool.model_copy(update=CORRECTIONS)
    assert sensitive_fields(corrected) == ["card.holder", "card.number", "client_secret", "cvc"]


@pytest.mark.parametrize(
    ("edits", "logged"),
    [
        ({}, ["Sample Holder"]),
        ({"trim": "{id: id, proof: client_secret}"}, ["Sample Holder"]),
        (CORRECTIONS, ["open sesame", "row-seven"]),
    ],
)
def test_what_the_audit_log_keeps(acme, api, receiver, settings, edits, logged):
    settings.RELAYPORT_OUTBOUND_ALLOW = ["127.0.0.1"]
    source = import_shop({"/payments": {"post": PAYMENT}}).source
    name = source.tools.get().name
    assert api.patch(f"sources/shop/tools/{name}/", edits).status_code == 200
    connect(acme, source, receiver.url, fixed_arguments={})
    receiver.default = data({"id": "p1", "client_secret": "only-for-the-caller"})
    assert "only-for-the-caller" in acme.call(name, ARGUMENTS)["result"].values()
    entry = AuditEntry.objects.get(record_id="p1")
    kept = entry.arguments_json + entry.result_json
    assert [value for value in (*VALUES, "only-for-the-caller") if value in kept] == logged
