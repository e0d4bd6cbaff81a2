"""Callers that do as OrgRelay does: with no clear answer, send again under the same key."""

import time
from collections import Counter
from itertools import product
from random import Random
from threading import Event, Lock
from typing import Any

import httpx2

from benchmarks.drill.plan import HAND_IN, Request

PASSING_ERRORS = {"internal_error", "upstream_error", "rate_limited"}
GIVE_UP_SECONDS = 180
PAUSE_SECONDS = 0.1


class Clients:
    def __init__(self, urls: list[str]) -> None:
        self.routes = list(product(urls, (self._over_mcp, self._over_rest)))
        self.http = httpx2.Client(timeout=20, trust_env=False)
        self.stopping = Event()
        self.finished = 0
        # Why a request had to be sent again.
        self.retries: Counter[str] = Counter()
        self._lock = Lock()

    def send(self, request: Request, seed: int) -> None:
        """Each try may go to either server, over either transport."""
        chance, give_up_at = Random(seed), time.monotonic() + GIVE_UP_SECONDS
        while time.monotonic() < give_up_at and not self.stopping.is_set():
            url, transport = chance.choice(self.routes)
            if request.tool == HAND_IN:
                transport = self._hand_in
            try:
                answer = transport(f"{url}/t/{request.tenant.slug}", request)
                trouble = answer.get("error", {}).get("code")
            except httpx2.TransportError:
                trouble = "no answer"
            if trouble != "no answer" and trouble not in PASSING_ERRORS:
                request.answers.append(answer)
                break
            with self._lock:
                self.retries[trouble] += 1
            self.stopping.wait(PAUSE_SECONDS)
        with self._lock:
            self.finished += 1

    def _over_rest(self, base: str, request: Request) -> dict[str, Any]:
        headers = {"Idempotency-Key": request.key, "X-OrgRelay-Approval-Id": request.approval_id}
        body = {"arguments": request.arguments}
        return self._post(f"{base}/tools/{request.tool}", request, body, headers)

    def _over_mcp(self, base: str, request: Request) -> dict[str, Any]:
        meta = {
            "orgrelay/idempotency_key": request.key,
            "orgrelay/approval_id": request.approval_id,
        }
        params = {"name": request.tool, "arguments": request.arguments, "_meta": meta}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        reply = self._post(f"{base}/mcp", request, message, {"MCP-Protocol-Version": "2025-06-18"})
        if error := reply.get("error"):
            return {"error": {"code": error["data"]["code"], "message": error["message"]}}
        return reply["result"]["structuredContent"]

    def _hand_in(self, base: str, request: Request) -> dict[str, Any]:
        event = {"id": request.key, "type": "drill.handed_in", "data": {"of": request.tenant.slug}}
        return self._post(f"{base}/events", request, event, {})

    def _post(self, url: str, request: Request, body: Any, headers: dict[str, str]) -> Any:
        headers = headers | {"Authorization": f"Bearer {request.tenant.token}"}
        return self.http.post(url, json=body, headers=headers).json()
