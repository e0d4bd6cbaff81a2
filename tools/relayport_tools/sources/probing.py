"""The use case behind "test connection". It only ever reads."""

from django.db import transaction
from django.utils import timezone
from django.utils.module_loading import import_string
from django.utils.translation import gettext as _

from relayport_tenants.audit.changes import Staff, record_change
from relayport_tenants.errors import ToolError
from relayport_tools.sources.evidence import error_for
from relayport_tools.sources.exchanges import unused_fixed, without_fixed
from relayport_tools.sources.fetching import LIST_MCP_TOOLS
from relayport_tools.sources.mcp.reading import digest_of
from relayport_tools.sources.mcp.reviews import note_definitions
from relayport_tools.sources.messages import Request
from relayport_tools.sources.models import Connection, Source, SourceTool
from relayport_tools.sources.operations import McpBinding, Operation
from relayport_tools.sources.upstream.calling import exchange
from relayport_tools.sources.upstream.sessions import Session, open_session


def probe_connection(by: Staff, connection: Connection) -> Connection:
    """Fills in `test_passed` and `test_message`. Call it outside a transaction."""
    current = connection.source.tools.filter(status=SourceTool.Status.CURRENT)
    operations = {tool.name: tool.operation for tool in current}
    try:
        with open_session(connection) as session:
            is_mcp = connection.source.kind == Source.Kind.MCP
            passed, message = (_compare_tools if is_mcp else _read)(session, operations)
    except ToolError as error:
        passed, message = False, error.message
    if unused := unused_fixed(operations.values(), connection.fixed_names):
        # A misspelt name would leave the real argument to the AI.
        passed = False
        message += " " + _("No tool has the fixed argument %(names)s.") % {
            "names": ", ".join(unused)
        }

    outcome = {"tested_at": timezone.now(), "test_passed": passed, "test_message": message}
    with transaction.atomic():
        Connection.objects.filter(pk=connection.pk).update(**outcome)
        after = {"source": connection.source.name, "passed": passed, "message": message}
        record_change(
            by, "connection.test", tenant=connection.tenant, record_id=connection.pk, after=after
        )
    for field, value in outcome.items():
        setattr(connection, field, value)
    return connection


def _read(session: Session, operations: dict[str, Operation]) -> tuple[bool, str]:
    connection = session.connection
    # A list is likelier than a status page to need the credential.
    candidates = [
        (not operation.paging, name)
        for name, operation in operations.items()
        if operation.access == "read"
        and not without_fixed(operation, connection.fixed_names).get("required")
    ]
    if candidates:
        name = min(candidates)[1]
        try:
            exchange(session, operations[name], {"limit": 1} if operations[name].paging else {})
        except ToolError as error:
            return False, f"{name}: {session.redactor.error(error.message)}"
        return True, _("%(name)s answered.") % {"name": name}

    request = Request("GET", connection.base_url, {"Accept": "application/json"})
    if is_graphql := connection.source.kind == Source.Kind.GRAPHQL:
        headers = request.headers | {"Content-Type": "application/json"}
        request = Request("POST", request.url, headers, b'{"query":"{ __typename }"}')
    reply = session.send(request)
    if reply.status in (401, 407) or reply.status >= (300 if is_graphql else 500):
        raise error_for(reply, one_endpoint=is_graphql)
    return True, _(
        "The server answers (HTTP %(status)d). No read tool works without arguments, so this does "
        "not prove that it accepts the credential."
    ) % {"status": reply.status}


def _compare_tools(session: Session, operations: dict[str, Operation]) -> tuple[bool, str]:
    listed = import_string(LIST_MCP_TOOLS)(session, session.connection.base_url)["tools"]
    digests = {each["name"]: digest_of(each) for each in listed}
    bindings = [
        each.binding for each in operations.values() if isinstance(each.binding, McpBinding)
    ]
    as_reviewed = {each.tool: digests.get(each.tool) == each.digest for each in bindings}
    note_definitions(session.connection, as_reviewed)
    if changed := [tool for tool, is_same in as_reviewed.items() if not is_same]:
        message = _("The server has changed these tools, which wait for review: %(names)s.")
        return False, message % {"names": ", ".join(changed)}
    return True, _("The server lists every tool as it was reviewed.")
