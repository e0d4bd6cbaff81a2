"""Callers that do as OrgRelay does: with no clear answer, send again under the same approval."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPConnection, HTTPException
from random import Random
from threading import Condition, Thread
from typing import Any, Self

import orjson

from benchmarks.drill.cluster import CALL_SECONDS
from benchmarks.drill.plan import HAND_IN, HELD, NOTE, Decision, Request

CLIENTS = 8
NO_ANSWER, DEADLINE = "no answer", "the deadline"
TRANSIENT_FAILURES = {NO_ANSWER, DEADLINE, "upstream_error", "unavailable", "rate_limited"}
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

    def _connect(self) -> list[HTTPConnection]:
        return [HTTPConnection("127.0.0.1", port, ANSWER_SECONDS) for port in self._shunned_until]

    def _work(self, chance: Random) -> None:
        servers = self._connect()
        while request := self._take():
            transports = TRANSPORTS.get(request.tool, [_mcp, _rest])
            if answer := self._send(request, transports, servers, chance):
                request.answers.append(answer)
            if request.fate and request.result and "approval" in request.result:
                for step in request.fate.steps:
                    with ThreadPoolExecutor(len(step)) as pool:
                        chances = [Random(chance.random()) for _ in step]
                        list(pool.map(partial(self._decide, request), step, chances))
            with self._changed:
                self.finished += 1
        for server in servers:
            server.close()

    def _decide(self, request: Request, decision: Decision, chance: Random) -> None:
        act, member = decision
        transport = _withdraw if act == "withdraw" else partial(_decision, act, member)
        servers = self._connect()
        if answer := self._send(request, [transport], servers, chance):
            request.decisions.append((act, answer))
        for server in servers:
            server.close()

    def _send(
        self, request: Request, transports: list[Any], servers: list[HTTPConnection], chance: Random
    ) -> dict[str, Any] | None:
        """Returns the final answer. Each try may go to either server, over any transport."""
        give_up_at = time.monotonic() + GIVE_UP_SECONDS
        while (now := time.monotonic()) < give_up_at and not self._stopping:
            answering = [each for each in servers if self._shunned_until[each.port] < now]
            server = chance.choice(answering or servers)
            try:
                answer = chance.choice(transports)(server, request, request.key_to_send(chance))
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
                return answer
            with self._changed:
                self.retries[trouble] += 1
            if trouble in TRANSIENT_FAILURES:
                time.sleep(PAUSE_SECONDS)
        return None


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


def _ask(server: HTTPConnection, request: Request, key: str) -> dict[str, Any]:
    """As an MCP client does, a member sends no key and no approval."""
    return _call_as_member(server, request, NOTE, request.arguments)


def _withdraw(server: HTTPConnection, request: Request, key: str) -> dict[str, Any]:
    return _call_as_member(server, request, "jobs.cancel", {"job_id": request.result["job_id"]})


def _call_as_member(server: HTTPConnection, request: Request, tool: str, arguments: Any) -> Any:
    token = {"Authorization": f"Bearer {request.tenant.member_token}"}
    return _post(server, f"tools/{tool}", request, {"arguments": arguments}, token)


def _decision(act: str, member: str, server: HTTPConnection, request: Request, key: str) -> Any:
    tenant, approval_id = request.tenant, request.result["approval"]["id"]
    path = f"/api/v1/tenants/{tenant.slug}/approvals/{approval_id}/{act}/"
    return _exchange(
        server, path, {"member": member}, {"Authorization": f"Bearer {tenant.api_key}"}
    )


TRANSPORTS = {HAND_IN: [_hand_in], HELD: [_ask]}


def _given(claims: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in claims.items() if value}


def _post(
    server: HTTPConnection, path: str, request: Request, body: Any, headers: dict[str, str]
) -> Any:
    headers = {"Authorization": f"Bearer {request.tenant.token}"} | headers
    return _exchange(server, f"/t/{request.tenant.slug}/{path}", body, headers)


def _exchange(server: HTTPConnection, path: str, body: Any, headers: dict[str, str]) -> Any:
    server.request("POST", path, orjson.dumps(body), headers | {"Content-Type": "application/json"})
    return orjson.loads(server.getresponse().read())
