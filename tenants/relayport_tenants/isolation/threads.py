"""Carry tenant scope into the threads that code in scope starts or hands work to.

Python gives a new thread, and a pool's task, an empty context, in which a query would run as the
owner. It has no hook for changing that, so these public methods are wrapped. They behave as
before for code that is not in scope.
"""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import Context, copy_context
from functools import cache, wraps
from multiprocessing.pool import ThreadPool
from threading import Thread, get_ident
from typing import Any

from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper

from relayport_tenants.isolation.context import current_scope, ends_with_scope, setting
from relayport_tenants.isolation.lending import has_open_cursor

_POOL_METHODS = (
    "apply_async",
    "map",
    "map_async",
    "starmap",
    "starmap_async",
    "imap",
    "imap_unordered",
)


@cache
def carry_scope_into_threads() -> None:
    Thread.start = _starting_in_scope(Thread.start)  # type: ignore[method-assign]
    _hand_over_in_scope(ThreadPoolExecutor, "submit", "fn")
    _hand_over_in_scope(Future, "add_done_callback", "fn")
    for method in _POOL_METHODS:
        _hand_over_in_scope(ThreadPool, method, "func")


def _starting_in_scope(start: Callable[[Thread], None]) -> Any:
    @wraps(start)
    def start_in_scope(thread: Thread) -> None:
        if current_scope.get() is not None:
            with setting(ends_with_scope, True):
                thread.run = _in_this_context(thread.run)  # type: ignore[method-assign]
        start(thread)

    return start_in_scope


def _hand_over_in_scope(owner: type, name: str, parameter: str) -> None:
    """Wrap a method whose first argument is a function that another thread will call."""
    method = getattr(owner, name)

    @wraps(method)
    def hand_over(self: Any, /, *args: Any, **options: Any) -> Any:
        function = args[0] if args else options.pop(parameter)
        carry = _out_of_scope if current_scope.get() is None else _in_this_context
        return method(self, carry(function), *args[1:], **options)

    setattr(owner, name, hand_over)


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
        with setting(current_scope, None):
            return function(*args, **keywords)

    return run


def _close_connections(in_use: list[BaseDatabaseWrapper]) -> None:
    """Django does this after a request. A pool never gets back what a finished thread held."""
    with setting(current_scope, None):
        for db in connections.all(initialized_only=True):
            if not db.connection or db.in_atomic_block:
                continue
            # `aiterator()` reads one cursor in several tasks.
            if not has_open_cursor(db, named=db not in in_use):
                db.close()
