import pytest

from relayport_tools.sources.importing.documents import read_document
from tests.tools.sources.formats.built import request_for
from tests.tools.sources.formats.samples import openapi


def servers(*addresses):
    return {"servers": [{"url": address} for address in addresses]}


def document(own, shared="https://api.example/v1", on_path=False):
    item = {"get": {}} | own if on_path else {"get": own}
    return read_document(openapi({"/files": item, "/things": {"get": {}}}, **servers(shared)))


@pytest.mark.parametrize("on_path", [False, True])
@pytest.mark.parametrize(
    ("own", "connection", "address"),
    [
        (["https://api.example/v2"], "https://acme.example/v1", "https://acme.example/v2"),
        (["https://API.example:443/v2/"], "http://a.example:81/v1/", "http://a.example:81/v2"),
        (["/v2"], "https://proxy.example/shop/v1", "https://proxy.example/shop/v2"),
        (["/v1/beta"], "https://acme.example/v1", "https://acme.example/v1/beta"),
        (["/"], "https://acme.example/v1", "https://acme.example"),
        (["/v2"], "https://acme.example", "https://acme.example/v2"),
        (["/@evil.example"], "https://acme.example", "https://acme.example/@evil.example"),
        (["https://files.example", "/v2"], "https://acme.example/v1", "https://acme.example/v2"),
        (["/v2", "/v1/"], "https://acme.example/own", "https://acme.example/own"),
    ],
)
def test_an_operations_own_server_is_a_path_on_the_connections_host(
    own, connection, address, on_path
):
    files, things = document(servers(*own), on_path=on_path).operations
    assert request_for(files, {}, connection).url == f"{address}/files"
    assert request_for(things, {}, connection).url == f"{connection.rstrip('/')}/things"


def test_the_tenants_own_part_of_the_path_stays():
    own = {"servers": [{"url": "/{site}/v2", "variables": {"site": {"default": "demo"}}}]}
    files, _things = document(own, "https://api.example/demo/v1").operations
    assert request_for(files, {}, "https://a.example/acme/v1").url.endswith("/acme/v2/files")


@pytest.mark.parametrize(
    "own",
    [
        "https://files.example/v1",
        "//files.example",
        "https://api.example:8443",
        "wss://api.example",
    ],
)
def test_an_operation_on_another_host_is_skipped(own):
    (skipped,) = document(servers(own)).skipped
    assert skipped.operation == "GET /files"
    assert own in skipped.reason


def test_a_server_that_only_the_operations_name_is_the_documents():
    read = read_document(openapi({"/a": {"get": servers("https://api.example/v1")}}))
    assert (read.base_url, read.skipped) == ("https://api.example/v1", ())
