from relayport.local.processes import free_port
from relayport_tools.sources.connections.changes import create_connection
from relayport_tools.sources.models import Draft
from tests.fixtures.calls import TESTER
from tests.platform.console.routes import (
    ADMINS,
    EVERYONE,
    FULL_ADMIN,
    FULL_READERS,
    OPERATORS,
    api,
    page,
)
from tests.tools.sources.shop import document, import_shop

NOBODY_HOME = f"http://127.0.0.1:{free_port()}"


def source(acme):
    return import_shop().source


def by_pk(acme):
    return {"pk": source(acme).pk}


def by_name(acme):
    return {"name": source(acme).name}


def of_source(acme):
    return {"source": source(acme).name}


def tool(acme):
    return {"pk": source(acme).tools.first().pk}


def tool_by_name(acme):
    return of_source(acme) | {"name": "widgets.list"}


def draft(acme):
    made = Draft(name="shop")
    made.document = document().content
    made.save()
    return {"pk": made.pk}


def connection(acme):
    return {"pk": create_connection(TESTER, acme.tenant, source(acme), base_url=NOBODY_HOME).pk}


def without_arguments(acme):
    source(acme)
    return {}


FORM = {"base_url": NOBODY_HOME, "auth": "none"}
ROUTES = [
    page("GET", "sources", FULL_READERS, args=without_arguments),
    page("GET", "source", FULL_READERS, args=by_pk),
    page("GET", "source-choices", FULL_READERS, args=by_pk),
    page("POST", "source-add-tools", FULL_ADMIN, args=by_pk),
    page("POST", "source-tool-remove", FULL_ADMIN, args=tool),
    *(
        page(method, name, FULL_ADMIN, args=args)
        for method in ("GET", "POST")
        for name, args in {
            "source-import": None,
            "source-review": draft,
            "source-edit": by_pk,
            "source-reimport": by_pk,
            "source-delete": by_pk,
            "source-connect": by_pk,
            "source-tool": tool,
        }.items()
    ),
    page("GET", "connections", EVERYONE, lists="connection"),
    page("GET", "tenant-connections", EVERYONE, args=without_arguments, lists="connection"),
    page("GET", "connection-add", ADMINS, args=of_source),
    page("POST", "connection-add", ADMINS, args=of_source, data=FORM, status=302),
    page("GET", "connection-edit", ADMINS, args=connection),
    page("POST", "connection-edit", ADMINS, args=connection, data=FORM, status=302),
    page("POST", "connection-test", OPERATORS, args=connection),
    page("POST", "connection-delete", ADMINS, args=connection),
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
    api("POST", "connection-list", ADMINS, args=without_arguments, data=FORM | {"source": "shop"}),
    api("GET", "connection-detail", EVERYONE, args=connection),
    api("PATCH", "connection-detail", ADMINS, args=connection, data={"pass_actor": True}),
    api("DELETE", "connection-detail", ADMINS, args=connection),
    api("POST", "connection-test", OPERATORS, args=connection),
]
