"""Keeps the secrets of running calls out of every log line, whoever logs it and to wherever."""

import logging
import re
import sys
import traceback
from collections.abc import Callable
from contextvars import ContextVar
from functools import cached_property, wraps
from types import TracebackType
from typing import Any

import structlog
from structlog.typing import EventDict

from relayport_tenants.redaction import HIDDEN, Secrets

# Where a library quotes data that it refused, often cut short and so not to be recognised.
_QUOTED_INPUT = re.compile(
    r"(?<=input_value=).*(?=, input_type=)|(?<=Failing row contains \().*(?=\))"
)
_STANDARD_FIELDS = frozenset(vars(logging.makeLogRecord({})))
_WATCH_OF_ERROR = "_relayport_watch"


class RedactedError(Exception):
    """Stands in a log record for an exception whose text or local variables hold a secret."""


class Watch:
    """While entered, log lines lose the secrets that `find` gives. It is asked only if needed."""

    def __init__(self, find: Callable[[], Secrets], *, expects_more: bool = False) -> None:
        self._find = find
        # The call will make secrets of its own, which we learn only if it returns.
        self._expects_more = expects_more

    @cached_property
    def secrets(self) -> Secrets:
        return self._find()

    @property
    def has_secrets(self) -> bool:
        return self._expects_more or bool(self.secrets)

    def __enter__(self) -> None:
        watch_structlog()
        self._mark = current_watch.set(self)
        _running.add(self)

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        frames: TracebackType | None,
    ) -> None:
        _running.discard(self)
        current_watch.reset(self._mark)
        if error is not None and self.has_secrets:
            # Django or Celery will log it after we have gone.
            vars(error)[_WATCH_OF_ERROR] = _Remembered(self)


class _Remembered:
    def __init__(self, watch: Watch | None = None) -> None:
        self.watch = watch

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """Celery pickles exceptions, and the secrets must not travel with them."""
        return _Remembered, ()


current_watch: ContextVar[Watch | None] = ContextVar("relayport_watch", default=None)
_running: set[Watch] = set()


def _watches(error: BaseException | None) -> list[Watch]:
    if watch := current_watch.get():
        return [watch]
    # A thread that a tool started does not know its call, so every running call's secrets count.
    watches = list(_running)
    if remembered := getattr(error, _WATCH_OF_ERROR, _Remembered()).watch:
        watches.append(remembered)
    return [watch for watch in watches if watch.has_secrets]


def _hide(text: str, watches: list[Watch]) -> str:
    for watch in watches:
        if watch.has_secrets:
            text = _QUOTED_INPUT.sub(HIDDEN, text)
        text = watch.secrets.hide(text)
    return text


def _redact(fields: dict[str, Any], watches: list[Watch]) -> dict[str, Any]:
    for watch in watches:
        watch.secrets.find(fields)
        fields = watch.secrets.redact(fields)
    return fields


def _stand_in(error: BaseException, watches: list[Watch]) -> BaseException:
    """Error trackers record local variables too, so the frames go along with the text."""
    text = "".join(traceback.format_exception(error)).rstrip()
    hidden = _hide(text, watches)
    if hidden == text and not any(watch.has_secrets for watch in watches):
        return error
    return RedactedError(hidden)


def _error_in(exc_info: Any) -> BaseException | None:
    if isinstance(exc_info, tuple):
        exc_info = exc_info[1]
    elif exc_info and not isinstance(exc_info, BaseException):
        exc_info = sys.exception()
    return None if isinstance(exc_info, RedactedError) else exc_info or None


def redact_event(logger: Any, method: str, event: EventDict) -> EventDict:
    """A structlog processor, to come before any that renders."""
    # Every call logs this line, which holds nothing that a caller or a tool wrote.
    if event.get("event") == "call" and "call_id" in event:
        return event
    error = _error_in(event.get("exc_info"))
    if not (watches := _watches(error)):
        return event
    own = {name: event[name] for name in ("exc_info", "_record") if name in event}
    if error:
        own["exc_info"] = _stand_in(error, watches)
    try:
        fields = {name: value for name, value in event.items() if name not in own}
        message = fields.pop("event", None)
        return {"event": _hide(str(message), watches), **_redact(fields, watches), **own}
    except Exception:  # Data that holds itself, say. Logging must not fail the call.
        return {"event": HIDDEN, **own}


def redact_record(record: logging.LogRecord) -> None:
    error = _error_in(record.exc_info)
    if not (watches := _watches(error)):
        return
    if error and (stand_in := _stand_in(error, watches)) is not error:
        record.exc_info = (RedactedError, stand_in, None)
    fields = vars(record)
    extra = {name: fields[name] for name in fields.keys() - _STANDARD_FIELDS}
    try:
        # structlog's own fields, when it hands a line to `logging`, have been through the rule.
        if "_logger" in extra:
            return
        for watch in watches:
            watch.secrets.find([record.msg, record.args] if record.args else record.msg)
        fields.update(_redact(extra, watches))
        text = record.getMessage()
        if (hidden := _hide(text, watches)) != text:
            record.msg, record.args = hidden, ()
    except Exception:  # A wrong format string, say. `logging` would print the arguments.
        record.msg, record.args = (
            _hide(record.msg, watches) if type(record.msg) is str else HIDDEN,
            (),
        )
        fields.update(dict.fromkeys(extra, HIDDEN))


def watch_structlog() -> None:
    """Go first in structlog's chain, which a host project may set at any time."""
    processors = structlog.get_config()["processors"]
    if redact_event in processors:
        return
    if isinstance(processors, list):
        processors.insert(0, redact_event)  # In place, since cached loggers hold this list.
    else:
        structlog.configure(processors=[redact_event, *processors])


def _watch_logging() -> None:
    """Wrap the one step that every record of `logging` passes with its `extra` fields set.

    A filter would miss loggers and handlers that we do not know, and a record factory runs
    before `extra` is added. While no call is running, records pass unchanged.
    """
    make_record = logging.Logger.makeRecord

    @wraps(make_record)
    def make_redacted_record(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make_record(*args, **kwargs)
        redact_record(record)
        return record

    logging.Logger.makeRecord = make_redacted_record  # type: ignore[method-assign]


_watch_logging()
