"""Which replies report a failure, and what people are told of it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relayport_tenants.base import errors
from relayport_tools.sources.messages import UpstreamResponse
from relayport_tools.sources.replies.evidence import error_for
from tests.tools.sources.formats.samples import body, call, operation, record, reply

READ = operation()
WRITE = operation("post", requestBody=body(record(success={"type": "boolean"})))


@pytest.mark.parametrize(
    "content",
    [
        {"code": 0, "msg": "ok"},
        {"code": 0, "msg": "Saved", "data": None},
        {"code": "0000", "message": "Accepted"},
        {"code": 200, "type": "unknown", "message": "123"},
        {"code": 1, "msg": "操作成功"},
        {"code": 1, "msg": "Saved", "data": {"id": 3}},
        {"code": "queued", "message": "It will be sent."},
        {"errcode": 0, "errmsg": "ok", "msgid": 7},
        {"success": True, "error": None, "errors": []},
        {"error": False, "message": "Saved"},
        {"error": {"code": 0, "message": ""}},
        {"status": 1, "message": "Saved"},
        {"id": 4, "status": "error", "message": "The disk was full", "error": "ENOSPC"},
        {"id": "m1", "error_code": 30003, "error_message": "Unreachable"},
        {"sid": "SM1", "error_code": 30003, "error_message": "Unreachable", "to": "+15550100"},
        {"name": "nightly", "status": "failed", "error": "Timed out"},
        {"number": 3, "ok": False, "seconds": 12},
        {"code": 4001, "description": "Office supplies", "balance": 3},
        {"created": [1], "errors": ["Row 2 is empty"]},
    ],
    ids=str,
)
@pytest.mark.parametrize("tool", [READ, WRITE], ids=["read", "write"])
def test_a_success_that_only_looks_like_a_failure(tool, content):
    assert call(tool, {}, reply(content))[0].data == content


def test_a_flag_that_is_the_records_own_is_no_failure():
    run = {"id": 4, "success": False, "message": "Two tests failed"}
    assert call(READ, {}, reply(run))[0].data == run
    assert call(WRITE, {"success": False}, reply(run))[0].data == run


@pytest.mark.parametrize(
    "content",
    [
        {"success": False, "message": "No stock"},
        {"Success": "false", "ErrorMessage": "No stock", "Data": {"available": 0}},
        {"success": False, "id": None, "errors": [{"message": "No stock"}]},
        {"errcode": 4001, "errmsg": "No stock", "rid": "1"},
        {"error_code": "E42", "error_msg": "No stock"},
        {"code": 1001, "msg": "No stock", "data": None, "requestId": "r"},
        {"status": "error", "message": "No stock"},
        {"status": False, "message": "No stock"},
        {"status": 404, "message": "No stock"},
        {"error": "No stock"},
        {"error": True, "message": "No stock"},
        {"errors": [{"detail": "No stock"}]},
        {"Fault": {"Error": [{"Message": "Error", "Detail": "No stock"}]}, "time": "2027-01-01"},
        {"jsonrpc": "2.0", "id": 1, "error": {"code": -32000, "message": "No stock"}},
    ],
    ids=str,
)
@pytest.mark.parametrize("tool", [READ, WRITE], ids=["read", "write"])
def test_a_failure_under_status_200(tool, content):
    with pytest.raises(errors.ToolError, match="No stock") as raised:
        call(tool, {}, reply(content))
    assert raised.value.status < 500


def test_an_admins_expression_replaces_the_guess():
    tool = WRITE.model_copy(update={"fails_when": "code != `1` && msg"})
    assert call(tool, {}, reply({"code": 1, "msg": "Saved"}))[0].data["msg"] == "Saved"
    with pytest.raises(errors.InvalidArguments, match="No stock"):
        call(tool, {}, reply({"code": 0, "msg": "No stock"}))


def reason(content):
    return error_for(reply(content, 422)).message.removeprefix("The upstream answered: ")


BOTH = "title: too short; colour: unknown"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ({"errors": {"title": ["too short"], "colour": ["unknown"]}}, BOTH),
        ({"errors": {"title": "too short", "colour": "unknown"}}, BOTH),
        ({"title": ["too short"], "colour": ["unknown"]}, BOTH),
        (
            {"title": "Bad", "errors": {"title": ["too short"], "colour": ["unknown"]}},
            f"Bad; {BOTH}",
        ),
        ({"message": "Bad", "data": {"params": {"title": "too short"}}}, "Bad; title: too short"),
        ({"detail": [{"loc": ["body", "title"], "msg": "too short"}]}, "body.title: too short"),
        (
            {"errors": [{"source": {"pointer": "/title"}, "detail": "too short"}]},
            "/title: too short",
        ),
        ({"invalid-params": [{"name": "title", "reason": "too short"}]}, "title: too short"),
        ({"errors": [{"field": "title", "code": "missing"}]}, "title: missing"),
        ({"lines": [{}, {"sku": ["unknown"]}]}, "lines.sku: unknown"),
        ({"message": ["title is short"], "error": "Bad Request"}, "Bad Request; title is short"),
        ({"error": {"code": "x", "message": "too short", "param": "title"}}, "title: too short"),
    ],
    ids=str,
)
def test_each_field_is_named(content, expected):
    assert reason(content) == expected


@pytest.mark.parametrize(
    "internals",
    [
        "SELECT id, name FROM users WHERE id = 3",
        "insert into `orders` (`id`) values (1)",
        'update "stock" set "n" = 1',
        "SQLSTATE[23000] Integrity constraint violation",
        'duplicate key value violates unique constraint "users_pkey"',
        "open '/var/lib/shop/keys'",
        "in /code/shop/views.py line 3",
        "see C:\\inetpub\\shop\\web.config",
        'Traceback (most recent call last):\n  File "x"',
        "at com.shop.Orders.save(Orders.java:12)",
    ],
)
def test_sql_paths_and_traces_are_left_out(internals):
    assert reason({"message": f"Could not save: {internals}"}) == "Could not save"
    assert reason({"message": internals}) == "The upstream answered HTTP 422."


@pytest.mark.parametrize(
    "message",
    [
        "Select a colour from the list.",
        "You cannot delete from a closed order, or update it.",
        "Use /v2/orders, as https://docs.example/app/errors/a.json explains.",
    ],
)
def test_words_that_only_sound_like_internals_stay(message):
    assert reason({"message": message}) == message


NAMES = st.sampled_from(["error", "errors", "code", "message", "id", "ok", "status", "field", "x"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=4),
)


@given(JSON)
def test_no_body_breaks_the_reading_of_it(content):
    assert error_for(reply(content, 400)).code == "invalid_arguments"
    try:
        assert isinstance(call(WRITE, {}, reply(content))[0].data, dict)
    except errors.ToolError as error:
        assert error.message


def test_text_is_read_by_its_label_or_not_at_all():
    def read(charset):
        labelled = {"Content-Type": f"application/json; charset={charset}"}
        return call(READ, {}, UpstreamResponse(200, labelled, '{"name": "朱镕基"}'.encode("gbk")))[
            0
        ].data

    assert read("GBK") == {"name": "朱镕基"}
    for charset in ("gb2312", "utf-8", "klingon"):
        with pytest.raises(errors.UpstreamError, match=charset):
            read(charset)
