"""The OAuth token endpoint."""

import math
import uuid

import orjson
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from relayport_tenants.base.client_address import client_network
from relayport_tenants.base.database import on_live_connection
from relayport_tenants.base.errors import MalformedRequest
from relayport_tenants.credentials.client_credentials import token_response
from relayport_tools.pipeline.failures import as_tool_error
from relayport_tools.transports.http import json_response, read_body, tenant_view


@tenant_view
def token_endpoint(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return _refusal(
            "invalid_request", _("This endpoint takes only POST."), 405, {"Allow": "POST"}
        )
    try:
        form = read_body(request).decode(errors="replace")
        _headers, body, status = on_live_connection(
            lambda: token_response(
                request.META.get("QUERY_STRING", ""),
                form,
                {
                    "Authorization": request.headers.get("Authorization", ""),
                    "Content-Type": request.content_type or "",
                },
                client_network(request),
            )
        )
    except Exception as fault:
        error = as_tool_error(fault, uuid.uuid4(), deadline=math.inf)
        code = (
            "invalid_request" if isinstance(error, MalformedRequest) else "temporarily_unavailable"
        )
        return _refusal(code, error.message, error.status, error.headers)
    challenge = {"WWW-Authenticate": 'Basic realm="relayport"'} if status == 401 else {}
    return json_response(body.encode(), status, {"Pragma": "no-cache", **challenge})


def _refusal(code: str, description: str, status: int, headers: dict[str, str]) -> HttpResponse:
    body = orjson.dumps({"error": code, "error_description": description})
    return json_response(body, status, headers)
