"""Carry tenant scope into the threads that code in scope starts or hands work to.

Python gives a new thread, and a pool's task, an empty context, in which a query would run as the
owner. Threads and tasks of code that is not in scope behave as usual.
"""

from collections.abc import Callable
from contextvars import Context, copy_context
from functools import cache
from threading import Thread, get_ident
from typing import Any

from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper

from relayport_tenants.base.stdlib_internals import (
    before_threads_start,
    wrap_pool_tasks,
    wrap_thread_body,
)
from relayport_tenants.isolation.context import current_scope, ends_with_scope, temporarily_set
from relayport_tenants.isolation.pooled_connections import has_open_cursor


@cache
def carry_scope_into_threads() -> None:
    before_threads_start(_carry_into_thread)
    wrap_pool_tasks(_carry_into_task)


def _carry_into_thread(thread: Thread) -> None:
    if current_scope.get() is not None:
        with temporarily_set(ends_with_scope, True):
            wrap_thread_body(thread, _in_this_context)


def _carry_into_task(function: Callable[..., Any]) -> Callable[..., Any]:
    return _out_of_scope(function) if current_scope.get() is None else _in_this_context(function)


def _in_this_context(function: Callable[..., Any]) -> Callable[..., Any]:
    context, home = copy_context(), get_ident()

    def run(*args: Any, **keywords: Any) -> Any:
        # A future's callback may run in the tool's own thread, which is still using its cursors.
        in_use = [db for db in connections.all(initialized_only=True) if db.connection]
        try:
            # A copy, since a pool may call one function in several threads at once.
            return context.copy().run(function, *args, **keywords)
        finally:
            if get_ident() != home:
                _close_connections(in_use)

    return run


def _out_of_scope(function: Callable[..., Any]) -> Callable[..., Any]:
    """The pool's thread may have been started by a tool, whose scope is not this caller's."""

    def run(*args: Any, **keywords: Any) -> Any:
        if ends_with_scope.get():
            return Context().run(function, *args, **keywords)
        with temporarily_set(current_scope, None):
            return function(*args, **keywords)

    return run


def _close_connections(in_use: list[BaseDatabaseWrapper]) -> None:
    """Django does this after a request. A pool never gets back what a finished thread held."""
    with temporarily_set(current_scope, None):
        for db in connections.all(initialized_only=True):
            if not db.connection or db.in_atomic_block:
                continue
            # `aiterator()` reads one cursor in several tasks.
            if not has_open_cursor(db, named=db not in in_use):
                db.close()
