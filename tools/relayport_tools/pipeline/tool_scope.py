"""How the code around a tool runs: its validators in tenant scope, and its commit hooks."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from relayport_tenants.base.django_internals import wrapping_commit_hooks
from relayport_tenants.isolation.context import temporarily_set
from relayport_tenants.models import Tenant
from relayport_tenants.scope import run_in_scope, scope_per_statement
from relayport_tools.authoring.calls import Call, running_call

logger = logging.getLogger("relayport.calls")


@contextmanager
def reading_in_scope(tenant: Tenant) -> Iterator[None]:
    """The block, and any commit hook that it registers, can only read this tenant's rows."""
    with (
        scope_per_statement(tenant, may_commit=False),
        wrapping_commit_hooks(partial(run_in_scope, tenant, may_commit=False)),
    ):
        yield


def run_commit_hook(call: Call, hook: Callable[[], Any]) -> None:
    """A commit hook that fails must not turn a committed write into an error."""
    try:
        with temporarily_set(running_call, call):
            hook()
    except Exception:
        logger.exception("A commit hook failed. Reference: %s", call.id)
