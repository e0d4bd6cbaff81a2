"""Operations as the catalogue's tools, with no database behind them."""

import json

from relayport_tools.sources.calling.exchanges import call_operation
from relayport_tools.sources.calling.tools import build_tool
from relayport_tools.sources.models import Source, SourceTool
from tests.tools.sources.formats.samples import BASE, reply


def built(operation, fixed=()):
    source = Source(name="shop")
    stored = SourceTool(
        source=source, name=operation.name, imported_json=operation.model_dump_json()
    )
    return build_tool(source, stored, fixed)


def request_for(operation, arguments, base_url=BASE):
    """What is sent for a caller's arguments, once the tool has validated them."""
    tool, requests = built(operation), []

    def send(request):
        requests.append(request)
        return reply({})

    call_operation(tool.run.operation, tool.validate(arguments), base_url=base_url, send=send)
    (request,) = requests
    return request


def body_for(operation, arguments):
    return json.loads(request_for(operation, arguments).body)
