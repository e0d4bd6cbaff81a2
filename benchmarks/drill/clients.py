"""Callers that do as OrgRelay does: with no clear answer, send again under the same approval."""

import time
from collections import Counter
from http.client import HTTPConnection, HTTPException
from random import Random
from threading import Condition, Thread
from typing import Any, Self

import orjson

from benchmarks.drill.cluster import CALL_SECONDS
from benchmarks.drill.plan import HAND_IN, Request

CLIENTS = 8
NO_ANSWER, DEADLINE = "no answer", "the deadline"
TRANSIENT_FAILURES = {NO_ANSWER, DEADLINE, "upstream_error", "rate_limited"}
# How the `internal_error` of a call that ran out of time differs from any other.
DEADLINE_WORDS = "took too long"
# After this many, an `internal_error` is taken for the answer.
MOST_INTERNAL_ERRORS = 3
ANSWER_SECONDS = CALL_SECONDS + 2
GIVE_UP_SECONDS = 180
PAUSE_SECONDS = 0.2
# A server that gave no answer is passed over for this long, as by a load balancer.
SKIP_SERVER_SECONDS = 1


class Clients:
    """Threads that send the plan in its order, as far as they are allowed to."""

    def __init__(self, ports: list[int], plan: list[Request], chance: Random) -> None:
        self.finished = 0
        # Why a request had to be sent again.
        self.retries: Counter[str] = Counter()
        self._plan = plan
        self._taken = self._allowed = 0
        self._stopping = False
        self._changed = Condition()
        self._shunned_until = dict.fromkeys(ports, 0.0)
        self._threads = [
            Thread(target=self._work, args=[Random(chance.random())], daemon=True)
            for _ in range(CLIENTS)
        ]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def allow(self, count: int) -> None:
        with self._changed:
            self._allowed = count
            self._changed.notify_all()

    def _take(self) -> Request | None:
        with self._changed:
            self._changed.wait_for(lambda: self._stopping or self._taken < self._allowed)
            if self._stopping:
                return None
            self._taken += 1
            return self._plan[self._taken - 1]

    def _work(self, chance: Random) -> None:
        servers = [
            HTTPConnection("127.0.0.1", port, ANSWER_SECONDS) for port in self._shunned_until
        ]
        while request := self._take():
            self._send(request, servers, chance)
            with self._changed:
                self.finished += 1
        for server in servers:
            server.close()

    def _send(self, request: Request, servers: list[HTTPConnection], chance: Random) -> None:
        """Each try may go to either server, over either transport."""
        give_up_at = time.monotonic() + GIVE_UP_SECONDS
        while (now := time.monotonic()) < give_up_at and not self._stopping:
            answering = [each for each in servers if self._shunned_until[each.port] < now]
            server = chance.choice(answering or servers)
            transport = _hand_in if request.tool == HAND_IN else chance.choice([_mcp, _rest])
            try:
                answer = transport(server, request, request.key_to_send(chance))
                trouble = _trouble(answer)
            except (OSError, HTTPException):
                server.close()
                self._shunned_until[server.port] = time.monotonic() + SKIP_SERVER_SECONDS
                trouble = NO_ANSWER
            if trouble == "internal_error":
                request.internal_errors.append(answer["error"]["message"])
                is_final = len(request.internal_errors) >= MOST_INTERNAL_ERRORS
            else:
                is_final = trouble not in TRANSIENT_FAILURES
            if is_final:
                request.answers.append(answer)
                return
            with self._changed:
                self.retries[trouble] += 1
            if trouble in TRANSIENT_FAILURES:
                time.sleep(PAUSE_SECONDS)


def _trouble(answer: dict[str, Any]) -> str:
    error = answer.get("error", {"code": ""})
    if error["code"] == "internal_error" and DEADLINE_WORDS in error["message"]:
        return DEADLINE
    return error["code"]


def _rest(server: HTTPConnection, request: Request, key: str) -> dict[str, Any]:
    claims = {"Idempotency-Key": key, "X-OrgRelay-Approval-Id": request.approval_id}
    body = {"arguments": request.arguments}
    return _post(server, f"tools/{request.tool}", request, body, _given(claims))


def _mcp(server: HTTPConnection, request: Request, key: str) -> dict[str, Any]:
    claims = {"orgrelay/idempotency_key": key, "orgrelay/approval_id": request.approval_id}
    params = {"name": request.tool, "arguments": request.arguments, "_meta": _given(claims)}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    reply = _post(server, "mcp", request, message, {"MCP-Protocol-Version": "2025-06-18"})
    if error := reply.get("error"):
        return {"error": {"code": error["data"]["code"], "message": error["message"]}}
    return reply["result"]["structuredContent"]


def _hand_in(server: HTTPConnection, request: Request, key: str) -> dict[str, Any]:
    event = {"id": key, "type": "drill.handed_in", "data": {"of": request.tenant.slug}}
    return _post(server, "events", request, event, {})


def _given(claims: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in claims.items() if value}


def _post(
    server: HTTPConnection, path: str, request: Request, body: Any, headers: dict[str, str]
) -> Any:
    headers |= {
        "Authorization": f"Bearer {request.tenant.token}",
        "Content-Type": "application/json",
    }
    server.request("POST", f"/t/{request.tenant.slug}/{path}", orjson.dumps(body), headers)
    return orjson.loads(server.getresponse().read())
