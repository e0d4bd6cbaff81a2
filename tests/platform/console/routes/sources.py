from django.core.files.uploadedfile import SimpleUploadedFile

from relayport.local.processes import free_port
from relayport_tools.catalogue.switches import switch_tools
from relayport_tools.sources.connections.changes import create_connection
from relayport_tools.sources.models import Connection, Draft, Source, SourceTool
from tests.fixtures.calls import TESTER
from tests.platform.console.routes import (
    ADMINS,
    EVERYONE,
    FULL_ADMIN,
    FULL_READERS,
    OPERATORS,
    api,
    model_page,
    page,
)
from tests.tools.sources.shop import document, import_shop

NOBODY_HOME = f"http://127.0.0.1:{free_port()}"


def source(acme):
    return import_shop().source


def by_name(acme):
    return {"name": source(acme).name}


def of_source(acme):
    return {"source": source(acme).name}


def tool(acme):
    return source(acme).tools.get(name="widgets.list")


def tool_by_name(acme):
    return of_source(acme) | {"name": "widgets.list"}


def draft(acme):
    made = Draft(name="shop")
    made.document = document().content
    made.save()
    return {"pk": made.pk}


def connection(acme):
    return create_connection(TESTER, acme.tenant, source(acme), base_url=NOBODY_HOME)


def connection_by_pk(acme):
    return {"pk": connection(acme).pk}


def offered(acme):
    """A source that acme's own staff know of, and that it is not connected to."""
    switch_tools(TESTER, [acme.tenant], [tool(acme).name], enabled=True)
    return {}


def upload(acme=None):
    return {"file": SimpleUploadedFile("shop.json", document().content)}


def without_arguments(acme):
    source(acme)
    return {}


CONFIRMED = {"post": "yes"}
TICK = "widgets.list GET /{account}/widgets"
FORM = {"base_url": NOBODY_HOME, "auth": "none"}
ROUTES = [
    page("GET", "source-import", FULL_ADMIN),
    page(
        "POST",
        "source-import",
        FULL_ADMIN,
        data=lambda acme: upload() | {"name": "shop"},
        status=302,
    ),
    page("GET", "source-review", FULL_ADMIN, args=draft),
    page("POST", "source-review", FULL_ADMIN, args=draft, data={"tick": TICK}, status=302),
    model_page("GET", Source, "changelist", FULL_READERS, args=without_arguments),
    model_page("GET", Source, "change", FULL_READERS, source),
    model_page(
        "POST",
        Source,
        "change",
        FULL_ADMIN,
        source,
        data={"idempotency_header": "Once"},
        status=302,
    ),
    model_page("GET", Source, "choices", FULL_READERS, source),
    model_page("POST", Source, "add-tools", FULL_ADMIN, source),
    model_page("GET", Source, "reimport", FULL_ADMIN, source),
    model_page("POST", Source, "reimport", FULL_ADMIN, source, data=upload, status=302),
    model_page("GET", Source, "delete", FULL_ADMIN, source),
    model_page("POST", Source, "delete", FULL_ADMIN, source, data=CONFIRMED, status=302),
    model_page("GET", SourceTool, "changelist", FULL_READERS, args=without_arguments),
    model_page("GET", SourceTool, "change", FULL_READERS, tool),
    model_page(
        "POST",
        SourceTool,
        "change",
        FULL_ADMIN,
        tool,
        data={"access": "read", "job": "on"},
        status=302,
    ),
    model_page("GET", SourceTool, "delete", FULL_ADMIN, tool),
    model_page("POST", SourceTool, "delete", FULL_ADMIN, tool, data=CONFIRMED, status=302),
    model_page("GET", Connection, "changelist", EVERYONE, lists="connection"),
    model_page("GET", Connection, "changelist", EVERYONE, args=offered, in_tenant=True),
    model_page("GET", Connection, "add", ADMINS, args=offered, in_tenant=True),
    model_page(
        "POST", Connection, "add", ADMINS, args=offered, in_tenant=True, data=FORM, status=302
    ),
    *(
        model_page(method, Connection, view, allowed, connection, of_acme=True, **options)
        for method, view, allowed, options in (
            ("GET", "change", EVERYONE, {}),
            ("POST", "change", ADMINS, {"data": FORM | {"pass_actor": "on"}, "status": 302}),
            ("POST", "test", OPERATORS, {}),
            ("GET", "delete", ADMINS, {}),
            ("POST", "delete", ADMINS, {"data": CONFIRMED, "status": 302}),
        )
    ),
    api("GET", "source-list", FULL_READERS),
    api(
        "POST",
        "source-list",
        FULL_ADMIN,
        data={"name": "shop", "document": document().content.decode()},
    ),
    api("GET", "source-detail", FULL_READERS, args=by_name),
    api("PATCH", "source-detail", FULL_ADMIN, args=by_name, data={"idempotency_header": "Once"}),
    api("DELETE", "source-detail", FULL_ADMIN, args=by_name),
    api("POST", "source-reimport", FULL_ADMIN, args=by_name),
    api("GET", "source-choices", FULL_READERS, args=by_name),
    api("GET", "source-tool-list", FULL_READERS, args=of_source),
    api("GET", "source-tool-detail", FULL_READERS, args=tool_by_name),
    api("PATCH", "source-tool-detail", FULL_ADMIN, args=tool_by_name, data={"job": True}),
    api("DELETE", "source-tool-detail", FULL_ADMIN, args=tool_by_name),
    api("GET", "connection-list", EVERYONE, lists="connection"),
    api("POST", "connection-list", ADMINS, args=offered, data=FORM | {"source": "shop"}),
    api("GET", "connection-detail", EVERYONE, args=connection_by_pk),
    api("PATCH", "connection-detail", ADMINS, args=connection_by_pk, data={"pass_actor": True}),
    api("DELETE", "connection-detail", ADMINS, args=connection_by_pk),
    api("POST", "connection-test", OPERATORS, args=connection_by_pk),
]
