"""A small right connector, as a WSGI app. It uses the standard library alone, and sample data.

Tests break it by changing its manifest or replacing one of its methods.
"""

import base64
import json
from http import HTTPStatus

TOKEN = "sample-token-0123456789"
STATUSES = {
    "invalid_arguments": 422,
    "unknown_tool": 404,
    "not_found": 404,
    "unauthorized": 401,
    "idempotency_conflict": 409,
    "internal_error": 500,
}
TYPES = {"string": str, "integer": int}


class Refusal(Exception):
    def __init__(self, code, message):
        self.code, self.body = code, {"error": {"code": code, "message": message}}


class HttpAnswer(Exception):
    """Ends a request with exactly this answer."""

    def __init__(self, status, body=b"", headers=None):
        self.answer = status, body, headers or {}


def entry(name, access, description, required, **types):
    properties = {argument: {"type": kind} for argument, kind in types.items()}
    return {
        "name": name,
        "access": access,
        "title": {"en": name},
        "description": description,
        "inputSchema": {"type": "object", "properties": properties, "required": required},
        "outputSchema": {"type": "object"},
    }


def sample_manifest():
    logo = base64.b64encode(b'<svg xmlns="http://www.w3.org/2000/svg"/>').decode()
    return {
        "spec": "orgrelay-connector/1",
        "name": {
            "en": "Sample shop",
            "zh-CN": "示例商店",
            "zh-TW": "範例商店",
            "id": "Toko contoh",
        },
        "version": "1.0.0",
        "logo": f"data:image/svg+xml;base64,{logo}",
        "tools": [
            entry(
                "orders.search",
                "read",
                "List orders, newest first. Returns order_no, total and created_at.",
                [],
                cursor="string",
                limit="integer",
            ),
            entry(
                "orders.get",
                "read",
                "Fetch one order by its number. Returns its total and created_at.",
                ["order_no"],
                order_no="string",
            ),
            entry(
                "inventory.adjust",
                "write",
                "Adjust on-hand stock for one SKU after a count. delta may be negative.",
                ["sku", "delta", "reason"],
                sku="string",
                delta="integer",
                reason="string",
            ),
        ],
    }


class Connector:
    def __init__(self):
        self.manifest = sample_manifest()
        self.orders = [
            {
                "order_no": f"SO-{number}",
                "total": {"amount": 100 * number, "currency": "CNY"},
                "created_at": "2026-11-09T10:00:00+08:00",
                "due_date": "2026-11-30",
            }
            for number in range(1, 26)
        ]
        self.on_hand = 10
        self.keys = {}
        self.called = []
        # What the contract leaves to the connector.
        self.mcp_path, self.rest_base = "/mcp", "/api"
        self.protocol = "2025-06-18"
        self.statuses = dict(STATUSES)
        self.event_stream = False
        self.invalid_is_error_result = False
        self.tools_per_page = 100
        self.requests_per_session = None
        self.sessions = {}

    def tool(self, name):
        return next((tool for tool in self.manifest["tools"] if tool["name"] == name), None)

    def orders_search(self, cursor="0", limit=20):
        end = int(cursor) + limit
        following = str(end) if end < len(self.orders) else None
        return {"items": self.orders[int(cursor) : end], "next_cursor": following}

    def orders_get(self, order_no):
        for order in self.orders:
            if order["order_no"] == order_no:
                return order
        raise self.missing(order_no)

    def missing(self, order_no):
        return Refusal("not_found", f"There is no order {order_no}.")

    def inventory_adjust(self, sku, delta, reason):
        self.on_hand += delta
        return {"ok": True, "id": sku, "message": f"{sku} on hand {self.on_hand}"}

    def authorized(self, header):
        return header == f"Bearer {TOKEN}"

    def unknown(self, name):
        return Refusal("unknown_tool", f"There is no tool {name}.")

    def invalid(self, argument):
        return Refusal("invalid_arguments", f"{argument} is missing or of the wrong type.")

    def replayed(self, earlier, arguments):
        if earlier["arguments"] != arguments:
            raise Refusal("idempotency_conflict", "This key was used with other arguments.")
        return earlier["result"]

    def call(self, name, arguments, key):
        self.called.append(name)
        if (tool := self.tool(name)) is None:
            raise self.unknown(name)
        schema = tool["inputSchema"]
        for argument in [*schema["required"], *arguments]:
            if type(arguments.get(argument)) is not TYPES[schema["properties"][argument]["type"]]:
                raise self.invalid(argument)
        if key in self.keys:
            return self.replayed(self.keys[key], arguments)
        result = getattr(self, name.replace(".", "_"))(**arguments)
        if key:
            self.keys[key] = {"arguments": arguments, "result": result}
        return result

    def greeting(self):
        return {
            "protocolVersion": self.protocol,
            "serverInfo": {"name": "sample-shop", "version": "1.0.0"},
            "capabilities": {"tools": {}, "resources": {}},
        }

    def listing(self):
        return [
            {
                "name": tool["name"],
                "inputSchema": tool["inputSchema"],
                "annotations": {"readOnlyHint": tool["access"] == "read"},
            }
            for tool in self.manifest["tools"]
        ]

    def published_manifest(self):
        return self.manifest

    def mcp_result(self, body):
        copy = {"content": [{"type": "text", "text": json.dumps(body)}]}
        return copy if self.protocol == "2025-03-26" else {**copy, "structuredContent": body}

    def rest_result(self, body):
        return body

    def answer_mcp(self, method, params):
        if method == "initialize":
            return {"result": self.greeting()}
        if method == "tools/list":
            start, tools = int(params.get("cursor", 0)), self.listing()
            end = start + self.tools_per_page
            more = {"nextCursor": str(end)} if end < len(tools) else {}
            return {"result": {"tools": tools[start:end], **more}}
        if method == "resources/read" and params["uri"] == "orgrelay://connector/manifest":
            text = json.dumps(self.published_manifest())
            return {"result": {"contents": [{"uri": params["uri"], "text": text}]}}
        assert method == "tools/call" and params["_meta"]["orgrelay/actor"]["id"]
        try:
            key = params["_meta"].get("orgrelay/idempotency_key")
            return {"result": self.mcp_result(self.call(params["name"], params["arguments"], key))}
        except Refusal as refusal:
            is_protocol = refusal.code == "invalid_arguments" and not self.invalid_is_error_result
            if is_protocol or refusal.code == "unknown_tool":
                return {"error": {"code": -32602, "message": refusal.body["error"]["message"]}}
            return {"result": {**self.mcp_result(refusal.body), "isError": True}}

    def serve_mcp(self, environ, request):
        headers = {}
        if self.requests_per_session and request["method"] == "initialize":
            headers["Mcp-Session-Id"] = f"session-{len(self.sessions)}"
            self.sessions[headers["Mcp-Session-Id"]] = self.requests_per_session
        elif self.requests_per_session:
            if not self.sessions.get(session := environ.get("HTTP_MCP_SESSION_ID")):
                return 404 if session else 400, b"", {}
            self.sessions[session] -= 1
        if "id" not in request:
            return 202, b"", {}
        answer = self.answer_mcp(request["method"], request["params"])
        message = {"jsonrpc": "2.0", "id": request["id"], **answer}
        if not self.event_stream:
            return 200, message, headers
        progress = json.dumps({"jsonrpc": "2.0", "method": "notifications/progress"})
        lines = "".join(f"data: {line}\r\n" for line in json.dumps(message, indent=1).splitlines())
        stream = f": hello\n\nid: 1\ndata:\n\ndata: {progress}\n\nevent: message\r\n{lines}\r\n"
        return 200, stream.encode(), {**headers, "Content-Type": "text/event-stream"}

    def serve(self, environ, request):
        path = environ["PATH_INFO"]
        if not self.authorized(environ.get("HTTP_AUTHORIZATION")):
            raise Refusal("unauthorized", "The token is not valid.")
        if path == self.mcp_path and request:
            return self.serve_mcp(environ, request)
        if path == f"{self.rest_base}/manifest":
            return 200, self.published_manifest(), {}
        if path.startswith(f"{self.rest_base}/tools/") and request:
            actor = base64.urlsafe_b64decode(environ["HTTP_X_ORGRELAY_ACTOR"] + "==")
            assert json.loads(actor)["id"]
            name, key = path.rpartition("/")[2], environ.get("HTTP_IDEMPOTENCY_KEY")
            return 200, self.rest_result(self.call(name, request["arguments"], key)), {}
        raise Refusal("not_found", "There is nothing here.")

    def __call__(self, environ, start_response):
        sent = environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
        try:
            status, body, headers = self.serve(environ, json.loads(sent) if sent else None)
        except Refusal as refusal:
            status, body, headers = self.statuses[refusal.code], refusal.body, {}
        except HttpAnswer as exact:
            status, body, headers = exact.answer
        headers = {"Content-Type": "application/json", **headers}
        start_response(f"{status} {HTTPStatus(status).phrase}", list(headers.items()))
        return [body if isinstance(body, bytes) else json.dumps(body).encode()]
