"""The methods of the standard library that we replace, for the whole process.

Their names are public, but Python does not promise that all work passes through them.
tests/tenants/base/test_internals.py fails when a release finds a way round one. Each replacement
calls the original, so a host's own patches of the same methods go on working.
"""

import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import wraps
from multiprocessing.pool import ThreadPool
from threading import Thread
from typing import Any

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_POOL_METHODS = (
    "apply_async",
    "map",
    "map_async",
    "starmap",
    "starmap_async",
    "imap",
    "imap_unordered",
)


def before_threads_start(prepare: Callable[[Thread], None]) -> None:
    """Call `prepare` with each new thread, from the thread that starts it.

    Python's own hooks, such as `threading.settrace`, run in the new thread, where the context of
    the code that started it is already out of reach.
    """
    start = Thread.start

    @wraps(start)
    def prepare_and_start(thread: Thread) -> None:
        prepare(thread)
        start(thread)

    Thread.start = prepare_and_start  # type: ignore[method-assign,assignment]


def wrap_thread_body(thread: Thread, wrap: Decorator) -> None:
    """A thread that has not started yet looks `run` up on the instance, whatever its class."""
    thread.run = wrap(thread.run)  # type: ignore[method-assign]


def wrap_pool_tasks(wrap: Decorator) -> None:
    """Apply `wrap` to each function that is handed to a thread pool or a future, as it is handed.

    A pool's threads outlive their tasks and serve any caller, so seeing them start is not enough.
    """
    _wrap_first_argument(ThreadPoolExecutor, "submit", "fn", wrap)
    _wrap_first_argument(Future, "add_done_callback", "fn", wrap)
    for method in _POOL_METHODS:
        _wrap_first_argument(ThreadPool, method, "func", wrap)


def _wrap_first_argument(owner: type, name: str, parameter: str, wrap: Decorator) -> None:
    method = getattr(owner, name)

    @wraps(method)
    def with_wrapped_function(self: Any, /, *args: Any, **options: Any) -> Any:
        function = args[0] if args else options.pop(parameter)
        return method(self, wrap(function), *args[1:], **options)

    setattr(owner, name, with_wrapped_function)


def edit_log_records(edit: Callable[[logging.LogRecord], None]) -> None:
    """Call `edit` with every record of every logger, before any handler sees it.

    A filter would miss loggers and handlers that we do not know, and a record factory runs before
    `extra` is added. `Logger.makeRecord` is the one step that every record passes with it.
    """
    make_record = logging.Logger.makeRecord

    @wraps(make_record)
    def make_edited_record(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make_record(*args, **kwargs)
        edit(record)
        return record

    logging.Logger.makeRecord = make_edited_record  # type: ignore[method-assign]
