"""What common frameworks really send and read, whatever their documents say."""

import pytest

from relayport_tools.sources.replies.evidence import error_for
from tests.tools.sources.formats.samples import (
    BASE,
    INTEGER,
    TEXT,
    array,
    body,
    operation,
    parameter,
    record,
    reply,
    sent,
)


def test_wordpress_gets_lists_and_objects_with_brackets():
    form = body(
        record(tags=array(INTEGER), title=record(raw=TEXT)), "application/x-www-form-urlencoded"
    )
    fields = {"requestBody": form, "parameters": [parameter("embed", array(TEXT))]}
    arguments = {"embed": ["a"], "tags": [1, 2], "title": {"raw": "Hi"}}
    request = sent(operation("post", "/wp/v2/posts", **fields), arguments)
    assert request.url == f"{BASE}/wp/v2/posts?embed[0]=a"
    assert request.body == b"tags[0]=1&tags[1]=2&title[raw]=Hi"
    assert b"tags=1&tags=2" in sent(operation("post", "/posts", **fields), arguments).body


@pytest.mark.parametrize(
    "content",
    [
        {"name": ["is too short"], "non_field_errors": ["Try again."]},
        [{"propertyName": "name", "errorMessage": "is too short"}],
        {"violations": [{"fieldName": "name", "message": "is too short"}]},
        {"code": 2002, "message": "Invalid Data", "invalid_fields": ["name: is too short"]},
    ],
)
def test_a_refusal_names_its_field(content):
    assert "name: is too short" in error_for(reply(content, 400), is_write=True).message
