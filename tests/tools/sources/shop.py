"""A small API that a `Receiver` plays, imported as the source `shop`."""

import json

from relayport_tools.sources.connections.changes import create_connection
from relayport_tools.sources.importing.choices import Choices
from relayport_tools.sources.importing.fetching import Fetched
from relayport_tools.sources.importing.imports import import_source
from tests.fixtures.calls import TESTER
from tests.fixtures.receivers import answer
from tests.tools.sources.formats.samples import (
    INTEGER,
    TEXT,
    array,
    body,
    openapi,
    parameter,
    record,
    returning,
)

SECRET = "s3cr3t+of/acme=&<x>"
WIDGET = record(id=TEXT, name=TEXT, size=INTEGER)


def paths():
    account = parameter("account", location="path")
    return {
        "/{account}/widgets": {
            "parameters": [account],
            "get": {
                "parameters": [
                    parameter("colour"),
                    parameter("offset", INTEGER),
                    parameter("limit", INTEGER),
                ],
                "responses": returning(array(WIDGET)),
            },
            "post": {"requestBody": body(record(name=TEXT)), "responses": returning(WIDGET)},
        },
        "/{account}/widgets/{id}": {
            "parameters": [account],
            "get": {"responses": returning(WIDGET)},
        },
    }


def document(described=None, **top):
    return Fetched(openapi(described or paths(), **top))


def import_shop(described=None, *, new_versions=False, complete=False, **choices):
    choices = Choices(**{"include": ["*"]} | choices)
    return import_source(
        TESTER, "shop", document(described), choices, new_versions=new_versions, complete=complete
    )


def connect(connector, source, base_url, **fields):
    fields = {
        "auth": "bearer",
        "secret": SECRET,
        "fixed_arguments": {"account": "acct-77"},
    } | fields
    return create_connection(
        TESTER, connector.tenant, source, base_url=base_url, enable_tools=True, **fields
    )


def data(content, status=200, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return answer(
        status, json.dumps(content).encode(), {"Content-Type": "application/json"} | headers
    )
