"""Sample replies in the shapes that well-known APIs and frameworks use."""

import pytest

from relayport_tenants.base import errors
from relayport_tools.pipeline.verdict import Verdict, judge, verdict_of
from relayport_tools.sources.replies.evidence import error_for, evidence_in
from tests.tools.sources.formats.samples import call, operation, reply

READ, WRITE = operation(), operation("post")
REFUSED, HELD = Verdict.REFUSED, Verdict.UNKNOWN
NO = "No stock"


def alipay(code, **more):
    return {"alipay_trade_refund_response": {"code": code, **more}, "sign": "c2FtcGxl"}


def zoho(*states):
    return {"data": [{"code": "X", "details": {}, "message": NO, "status": s} for s in states]}


FAILURES = {
    "alipay": (alipay("40004", msg="Business Failed", sub_code="ACQ.X", sub_msg=NO), REFUSED),
    "alipay down": (alipay("20000", msg="Down", sub_code="isp.unknow-error", sub_msg=NO), HELD),
    "taobao": ({"error_response": {"code": 15, "msg": NO}}, REFUSED),
    "tencent": ({"Response": {"Error": {"Code": "X", "Message": NO}, "RequestId": "r"}}, REFUSED),
    "lazada": ({"code": "MissingParameter", "type": "ISV", "message": NO}, REFUSED),
    "lazada slow": ({"code": "ServiceTimeout", "type": "ISP", "message": NO}, HELD),
    "maps": ({"status": "REQUEST_DENIED", "error_message": NO, "results": []}, REFUSED),
    "wechat pay": ({"return_msg": "OK", "result_code": "FAIL", "err_code_des": NO}, REFUSED),
    "wordpress": ({"success": False, "data": {"message": NO}}, REFUSED),
    "jsend": ({"status": "fail", "data": {"sku": NO}}, REFUSED),
    "code beside data": ({"code": 40001, "msg": NO, "data": {"left": 0}}, REFUSED),
    "odoo": (
        {
            "jsonrpc": "2.0",
            "id": 1,
            "error": {"code": 200, "message": "Odoo Server Error", "data": {"message": NO}},
        },
        HELD,
    ),
    "null code": ({"error": {"code": None, "message": NO}}, REFUSED),
    "negated": ({"code": 7, "msg": f"{NO}, so it was not saved successfully"}, REFUSED),
}


@pytest.mark.parametrize(("content", "verdict"), FAILURES.values(), ids=FAILURES)
def test_a_failure_under_status_200(content, verdict):
    with pytest.raises(errors.ToolError, match=NO):
        call(READ, {}, reply(content))
    with pytest.raises(errors.ToolError, match=NO) as raised:
        call(WRITE, {}, reply(content))
    assert verdict_of(raised.value) is verdict


@pytest.mark.parametrize("rows", [zoho("error"), [{"success": False, "errors": [NO]}]], ids=str)
def test_a_batch_in_which_every_row_failed(rows):
    assert call(READ, {}, reply(rows))[0].data
    with pytest.raises(errors.InvalidArguments, match=NO):
        call(WRITE, {}, reply(rows))


@pytest.mark.parametrize(
    "content",
    [
        alipay("10000", msg="Success", trade_no="1"),
        zoho("success", "error"),
        {"error": "", "message": "", "response": {"item_id": 1}},
        {"code": 0, "error": "ok"},
        {"status": "invalid", "reason": "No such mailbox"},
        {"error": {"code": None, "message": None}},
        {"status": "success", "errors": ["Row 2 is empty"]},
        {"code": 20000, "message": "Saved", "data": {"n": 1}},
        {"status": "error", "message": "The disk was full", "data": {"id": 4}},
        {"response": {"id": 4, "status": "error", "message": "The disk was full"}},
    ],
    ids=str,
)
@pytest.mark.parametrize("tool", [READ, WRITE], ids=["read", "write"])
def test_a_success(tool, content):
    assert call(tool, {}, reply(content))[0].data == content


def test_a_record_whose_id_has_a_longer_name_can_be_read():
    payment = {"payment_id": 5, "amount": 3, "error_code": "declined", "error_message": "Declined"}
    assert call(READ, {}, reply(payment))[0].data == payment


@pytest.mark.parametrize(
    "error",
    [
        {"message": "Internal error.", "extensions": {"code": "INTERNAL_SERVER_ERROR"}},
        {"message": "Something went wrong while executing your query."},
        {"message": "The webhook failed", "extensions": {"code": "unexpected"}},
    ],
    ids=["shopify", "github", "hasura"],
)
def test_a_crash_without_data_frees_no_key(error):
    assert verdict_of(judge(evidence_in([error], never_ran=True), is_write=True)) is HELD


@pytest.mark.parametrize("words", ["Internal reference is unknown", "Invalid value for timeout"])
def test_words_about_the_input_cause_no_5xx(words):
    assert judge(evidence_in(words), is_write=False).status < 500


def test_statuses_that_are_neither_a_refusal_nor_an_outage():
    assert verdict_of(error_for(reply({}, 499), is_write=True)) is HELD
    unsupported = error_for(reply({}, 501), is_write=True)
    assert (unsupported.status, verdict_of(unsupported)) == (409, Verdict.NOT_CARRIED_OUT)
    assert error_for(reply([{"errorCode": "REQUEST_LIMIT_EXCEEDED"}], 403)).code == "rate_limited"


def reason(content):
    return error_for(reply(content, 400)).message.removeprefix("The upstream answered: ")


@pytest.mark.parametrize(
    "content",
    [
        {"errors": [{"codes": ["Size.sku"], "defaultMessage": "too short", "field": "sku"}]},
        {"errors": [{"type": "field", "msg": "too short", "path": "sku"}]},
        {"issues": [{"code": "too_small", "message": "too short", "path": ["sku"]}]},
        [{"errorCode": "X", "message": "too short", "fields": ["sku"]}],
        {"errors": [{"code": "min_length", "detail": "too short", "attr": "sku"}]},
    ],
    ids=str,
)
def test_the_field_is_named(content):
    assert reason(content) == "sku: too short"


def test_reasons_in_odd_places_are_kept():
    invoice = {"Type": "ACCREC", "Description": "Cogs", "ValidationErrors": [{"Message": NO}]}
    assert NO in reason({"Message": "A validation exception occurred", "Elements": [invoice]})
    assert reason({"message": "Bad", "fields": {"sku": NO}}) == f"Bad; sku: {NO}"
    assert reason({"property": ["required"], "sku": [NO]}) == f"property: required; sku: {NO}"


@pytest.mark.parametrize(
    "internals",
    [
        "Unknown column 'secret' in 'field list'",
        "Duplicate entry 'a' for key 'users.email'",
        "no such table: shop_order",
        'syntax error at or near "FROM"',
        "cannot open /data/uploads/7/scan.pdf",
        "cannot open D:/sites/shop",
        "ENOENT on '/data/uploads'",
    ],
)
def test_internals_are_left_out(internals):
    assert reason({"message": f"Could not save: {internals}"}) == "Could not save"
