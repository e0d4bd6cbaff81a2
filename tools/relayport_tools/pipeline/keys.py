"""Once per key.

The first round trip takes an advisory lock on (tenant, key) and then looks the key up. The
holder stores the key with its result, so a key is never seen without one. A duplicate that finds
the lock taken waits outside Postgres, holding no connection. A unique index backs the lock up.
"""

import hashlib
import time
from typing import Any

import orjson
from django.utils.translation import gettext as _

from relayport_tenants.conf import Setting
from relayport_tenants.database import release_connection
from relayport_tenants.errors import ERRORS_BY_CODE, Conflict, IdempotencyConflict, RateLimited
from relayport_tenants.models import Scope
from relayport_tools.calls import Reply
from relayport_tools.models import IdempotencyKey
from relayport_tools.pipeline.failures import failure, unknown_outcome_message
from relayport_tools.pipeline.found import StoredKey
from relayport_tools.pipeline.in_flight import WAITING_DUPLICATES
from relayport_tools.pipeline.state import CallState

DUPLICATE_WAIT_SECONDS: Setting[float] = Setting("RELAYPORT_DUPLICATE_WAIT_SECONDS", 15.0)
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.01, 0.25


def fingerprint(state: CallState) -> str:
    # The key goes in so that equal arguments cannot be matched up across keys.
    header = orjson.dumps([state.key, state.known_tool.name])
    return hashlib.sha256(header + state.canonical_arguments).hexdigest()


def may_replay(state: CallState) -> bool:
    """A finished key's result is owed to any token that may write, even if the tool is now off."""
    return bool(state.write_key) and Scope.WRITE in state.grant.scopes


def replay(state: CallState, stored: StoredKey | None) -> Reply | None:
    if stored is None or stored.fingerprint != fingerprint(state):
        return None
    if stored.status == IdempotencyKey.Status.UNKNOWN:
        # A conflict, since three 5xx answers in a row would cut the customer off.
        return None if state.known_tool.resendable else failure(Conflict(unknown_outcome_message()))
    reply = Reply(stored.result_json.encode(), replayed=True)
    if stored.error_code:
        message = orjson.loads(reply.body)["error"]["message"]
        reply.error = ERRORS_BY_CODE[stored.error_code](message)
    return reply


def check_unused(state: CallState, stored: StoredKey | None) -> None:
    if stored and stored.fingerprint != fingerprint(state):
        raise IdempotencyConflict(
            _("This idempotency key was already used with another tool or other arguments.")
        )


def record(state: CallState, reply: Reply) -> dict[str, Any] | None:
    """What to store under the key, if the call has one."""
    if not state.write_key:
        return None
    return {"fingerprint": fingerprint(state), **stored_answer(reply)}


def stored_answer(reply: Reply) -> dict[str, str]:
    return {
        "error_code": reply.error.code if reply.error else "",
        "result_json": reply.body.decode(),
    }


def wait_for_duplicate(state: CallState) -> None:
    if state.seconds >= DUPLICATE_WAIT_SECONDS.value:
        # Not a 409, which would be written on the approval as its final answer.
        raise RateLimited(_("The first call with this key is still running. Try again."), 2)
    release_connection()
    with WAITING_DUPLICATES.slot(state.call.tenant.pk):
        time.sleep(min(max(state.seconds / 4, _SHORTEST_PAUSE), _LONGEST_PAUSE))
