"""Every MCP method but `tools/call`."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import orjson
from django.http import HttpRequest
from django.utils.translation import gettext as _

from relayport_tenants.models import Tenant
from relayport_tools.authoring.calls import Grant
from relayport_tools.authoring.definitions import Tool, in_language
from relayport_tools.authoring.schemas import ERROR_SCHEMA
from relayport_tools.catalogue.manifest import connector_details
from relayport_tools.contract import MANIFEST_URI
from relayport_tools.transports.discovery import listed_tools, manifest_for, success_schemas
from relayport_tools.transports.mcp import protocol
from relayport_tools.transports.mcp.protocol import STATELESS, ProtocolError, RpcRequest

CAPABILITIES: dict[str, Any] = {"tools": {}, "resources": {}}
# Never cached, since a switched-off tool must go at once; and never shared between tenants.
NOT_CACHED = {"ttlMs": 0, "cacheScope": "private"}
# Read by the AI, in the language of the tools' descriptions.
_INSTRUCTIONS = (
    "Paging: a list gives one page of items and a next_cursor. To get the rest, call the same tool "
    "with the same arguments and that value as cursor, until next_cursor is null.\n"
    "Jobs: a result with a job_id means that the work is queued, not done. Call %(get_job)s with "
    "the job_id until its status is succeeded, failed or cancelled. Do not start the work again.\n"
    "Approvals: a tool that is not read-only changes real data, so get the person's approval "
    "first. %(approval)s If an error says that a write may have been carried out, do not repeat "
    "it: tell the person, so that they can check."
)
_APPROVAL_REQUIRED = (
    "This connection refuses a write unless your client sends an approval id with it; that is "
    "not an argument, and you cannot supply it."
)
_APPROVAL_OPTIONAL = "A write runs as soon as it is called."
_APPROVAL_HELD = (
    "A write may be held until an approver accepts it. Its result then has ok false and an "
    "approval whose status is pending: nothing has changed yet. Tell the person so, and give them "
    "the approval's url. Do not call the tool again. The job's status is waiting until someone "
    "decides, which may take days, so check it when the person asks rather than in a loop."
)


class MethodContext(NamedTuple):
    http: HttpRequest
    request: RpcRequest
    tenant: Tenant
    grant: Grant


Method = Callable[[MethodContext], dict[str, Any]]


def server_info() -> dict[str, str]:
    details = connector_details()
    return {"name": in_language(details["name"], "en"), "version": details.get("version", "")}


def _instructions(grant: Grant) -> str:
    unheld = _APPROVAL_REQUIRED if grant.require_approval else _APPROVAL_OPTIONAL
    return _INSTRUCTIONS % {
        "get_job": "jobs_get" if grant.underscore_names else "jobs.get",
        "approval": _APPROVAL_HELD if grant.asks_for_approval else unheld,
    }


def _initialize(context: MethodContext) -> dict[str, Any]:
    wanted = context.request.params.get("protocolVersion")
    version = wanted if wanted in protocol.HANDSHAKE_VERSIONS else protocol.NEWEST_WITH_HANDSHAKE
    return {
        "protocolVersion": version,
        "capabilities": CAPABILITIES,
        "serverInfo": server_info(),
        "instructions": _instructions(context.grant),
    }


def _discover(context: MethodContext) -> dict[str, Any]:
    return {
        "supportedVersions": protocol.VERSIONS,
        "capabilities": CAPABILITIES,
        "instructions": _instructions(context.grant),
    }


def _list_tools(context: MethodContext) -> dict[str, Any]:
    language, underscores = context.tenant.language, context.grant.underscore_names
    tools = listed_tools(context.tenant, context.grant)
    may_be_held = context.grant.asks_for_approval
    return {"tools": [_listing(tool, language, underscores, may_be_held) for tool in tools]}


@lru_cache(maxsize=4096)
def _listing(tool: Tool, language: str, underscores: bool, may_be_held: bool) -> orjson.Fragment:
    listing = {
        "name": tool.underscore_name if underscores else tool.name,
        "title": in_language(tool.title, language),
        "description": tool.full_description,
        "inputSchema": tool.published_schema,
        # The error schema is included, because some clients validate errors against this too.
        "outputSchema": tool.output_schema
        and {
            "type": "object",
            "anyOf": [*success_schemas(tool, may_be_held=may_be_held), ERROR_SCHEMA],
        },
        "annotations": {"readOnlyHint": not tool.is_write},
    }
    return orjson.Fragment(orjson.dumps({key: value for key, value in listing.items() if value}))


def _list_resources(context: MethodContext) -> dict[str, Any]:
    manifest = {
        "uri": MANIFEST_URI,
        "name": "manifest",
        "description": _("Who this connector is, and which tools and events it has."),
        "mimeType": "application/json",
    }
    return {"resources": [manifest]}


def _read_resource(context: MethodContext) -> dict[str, Any]:
    text = orjson.dumps(
        manifest_for(context.http, context.tenant, context.grant), default=str
    ).decode()
    return {"contents": [{"uri": MANIFEST_URI, "mimeType": "application/json", "text": text}]}


_SHARED: dict[str, Method] = {
    "tools/list": _list_tools,
    "resources/list": _list_resources,
    "resources/templates/list": lambda context: {"resourceTemplates": []},
    "resources/read": _read_resource,
}
_WITH_HANDSHAKE = _SHARED | {"initialize": _initialize, "ping": lambda context: {}}
_STATELESS = _SHARED | {"server/discover": _discover}


def method_for(request: RpcRequest) -> Method:
    is_stateless = request.version == STATELESS
    method = (_STATELESS if is_stateless else _WITH_HANDSHAKE).get(request.method)
    if method is None:
        # In the older revisions a 404 would mean "your session has expired".
        status = 404 if is_stateless else 200
        raise ProtocolError(protocol.METHOD_NOT_FOUND, _("No such method."), status=status)
    if method is _read_resource and (uri := request.params.get("uri")) != MANIFEST_URI:
        code = protocol.INVALID_PARAMS if is_stateless else protocol.RESOURCE_NOT_FOUND
        raise ProtocolError(code, _("No such resource."), status=200, data={"uri": uri})
    return method
