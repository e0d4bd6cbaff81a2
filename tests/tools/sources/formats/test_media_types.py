import pytest

from relayport_tenants.base.errors import InvalidArguments
from relayport_tools.sources.importing.documents import read_document
from tests.tools.sources.formats.samples import (
    TEXT,
    body,
    openapi,
    operation,
    record,
    returning,
    sent,
)

FORM = "application/x-www-form-urlencoded"


def posting(media_type):
    return operation("post", requestBody=body(record(a=TEXT), media_type))


def test_a_media_type_is_sent_with_its_parameters():
    declared = "application/vnd.api+json; version=2"
    tool = operation(
        "post", requestBody=body(record(a=TEXT), declared), responses=returning(record(), declared)
    )
    assert sent(tool, {"a": "b"}).headers == {"Accept": declared, "Content-Type": declared}


@pytest.mark.parametrize(
    ("declared", "content"),
    [
        ("application/json;charset=UTF-8", '{"a":"é"}'.encode()),
        ("application/json; charset=ISO-8859-1", b'{"a":"\xe9"}'),
        (f"{FORM}; charset=ISO-8859-1", b"a=%E9"),
    ],
)
def test_a_body_is_written_in_its_declared_charset(declared, content):
    request = sent(posting(declared), {"a": "é"})
    assert (request.headers["Content-Type"], request.body) == (declared, content)


def test_text_that_the_charset_cannot_hold_is_refused():
    with pytest.raises(InvalidArguments, match="iso-8859-1"):
        sent(posting("application/json; charset=ISO-8859-1"), {"a": "中"})


def test_a_multipart_body_has_only_its_real_boundary():
    request = sent(posting("multipart/form-data; boundary=x; charset=utf-8"), {"a": "b"})
    assert request.headers["Content-Type"].startswith("multipart/form-data; charset=utf-8; bound")


@pytest.mark.parametrize("declared", ["application/json; v=1\r\nX: 1", "text/json; charset=none"])
def test_a_media_type_that_cannot_be_sent_is_reported(declared):
    document = read_document(openapi({"/a": {"post": {"requestBody": body(TEXT, declared)}}}))
    assert "cannot be sent" in document.skipped[0].reason
