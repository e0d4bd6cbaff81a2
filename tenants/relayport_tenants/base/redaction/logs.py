"""Keeps the secrets of running calls out of every log line, whoever logs it and to wherever."""

import logging
import re
import sys
import traceback
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache, cached_property
from types import TracebackType
from typing import Any

import structlog
from structlog.typing import EventDict

from relayport_tenants.base.redaction.rule import HIDDEN, Secrets
from relayport_tenants.base.stdlib_internals import edit_log_records

# Where a library quotes data that it refused, often cut short and so not to be recognised.
_QUOTED_INPUT = re.compile(
    r"(?<=input_value=).{0,200}(?=, input_type=)|(?<=Failing row contains ).*"
)
_STANDARD_FIELDS = frozenset(vars(logging.makeLogRecord({})))
_REDACTOR_OF_ERROR = "_relayport_redactor"


class RedactedError(Exception):
    """Stands in a log record for an exception whose text or local variables hold a secret."""


class TrustedLine(dict[str, Any]):
    """A log message made of fields, none of which a caller or a tool has written.

    Every call logs one, so it is not searched for secrets. `event` says what it is about.
    """

    def __str__(self) -> str:
        fields = (f"{name}={value}" for name, value in self.items() if name != "event")
        return " ".join([self["event"], *fields])


class Redactor:
    """While entered, log lines lose the secrets that `find` gives. It is asked only if needed."""

    def __init__(self, find: Callable[[], Secrets], *, expects_more: bool = False) -> None:
        self._find = find
        # The call will make secrets of its own, which we learn only if it returns.
        self.expects_more = expects_more

    @cached_property
    def secrets(self) -> Secrets:
        return self._find()

    @property
    def has_secrets(self) -> bool:
        return self.expects_more or bool(self.secrets)

    def __enter__(self) -> None:
        _hook_into_logging()
        _hook_into_structlog()
        self._mark = current_redactor.set(self)
        _running.add(self)

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        frames: TracebackType | None,
    ) -> None:
        _running.discard(self)
        current_redactor.reset(self._mark)
        if error is not None and self.has_secrets:
            # Django or Celery will log it after we have gone.
            vars(error)[_REDACTOR_OF_ERROR] = _Remembered(self)


class _Remembered:
    def __init__(self, redactor: Redactor | None = None) -> None:
        self.redactor = redactor

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """Celery pickles exceptions, and the secrets must not travel with them."""
        return _Remembered, ()


current_redactor: ContextVar[Redactor | None] = ContextVar("relayport_redactor", default=None)
_running: set[Redactor] = set()


class _Line:
    """One log line, and the calls whose secrets it must not show."""

    def __init__(self, exc_info: Any) -> None:
        self.error = _error_in(exc_info)
        ours = current_redactor.get()
        remembered = getattr(self.error, _REDACTOR_OF_ERROR, _Remembered()).redactor
        self.own = ours if ours in _running else remembered
        # A thread may not know its call, or may have outlived it, so every running call counts.
        candidates: list[Any] = [self.own] if self.own else [*list(_running), ours]
        self.redactors = [r for r in candidates if r and (r is self.own or r.has_secrets)]

    def learn(self, *data: Any) -> None:
        if not self.own:
            return
        if self.error:
            self.own.secrets.find_in_error(self.error)
        if self.own.expects_more:
            self.own.secrets.find_in_callers()
        self.own.secrets.find(data)

    def hide(self, text: str) -> str:
        for redactor in self.redactors:
            if redactor.has_secrets:
                text = _QUOTED_INPUT.sub(HIDDEN, text)
            text = redactor.secrets.hide(text)
        return text

    def redact(self, fields: dict[str, Any]) -> dict[str, Any]:
        for redactor in self.redactors:
            if redactor.has_secrets:
                fields = redactor.secrets.redact(fields)
        return fields

    def stand_in(self) -> RedactedError | None:
        """Error trackers record local variables too, so the frames go along with the text."""
        if not self.error:
            return None
        text = "".join(traceback.format_exception(self.error)).rstrip()
        hidden = self.hide(text)
        if hidden != text or (self.own and self.own.has_secrets):
            return RedactedError(hidden)
        return None


def _error_in(exc_info: Any) -> BaseException | None:
    if exc_info is None or exc_info is False:
        return None
    error = exc_info[1] if isinstance(exc_info, tuple) else exc_info
    if not isinstance(error, BaseException | None):
        error = sys.exception()
    return None if isinstance(error, RedactedError) else error


def redact_event(logger: Any, method: str, event: EventDict) -> EventDict:
    """A structlog processor, to come before any that renders."""
    exc_info = event.get("exc_info")
    line = _Line(exc_info)
    if not line.redactors:
        return event
    fields = {name: value for name, value in event.items() if name != "exc_info"}
    try:
        line.learn(fields)
        fields = line.redact(fields)
        if type(fields.get("event")) is str:
            fields["event"] = line.hide(fields["event"])
    except Exception:  # Data that holds itself, say. Logging must not fail the call.
        fields = {"event": HIDDEN}
    return {**fields, "exc_info": line.stand_in() or exc_info} if exc_info else fields


def hide_by_shape(logger: Any, method: str, event: EventDict) -> EventDict:
    """A structlog processor for a log that is all ours: it covers lines outside calls too."""
    texts = {name: value for name, value in event.items() if type(value) is str}
    secrets = Secrets()
    secrets.find(texts)
    return {**event, **secrets.redact(texts)} if secrets else event


def redact_record(record: logging.LogRecord) -> None:
    if isinstance(record.msg, TrustedLine):
        return
    line = _Line(record.exc_info)
    fields = vars(record)
    # With `_logger`, it is structlog's line on its way to a handler, and has been through the rule.
    if not line.redactors or "_logger" in fields:
        return
    extra = {name: fields[name] for name in fields.keys() - _STANDARD_FIELDS}
    try:
        text = record.getMessage()
        line.learn(text, record.msg if isinstance(record.msg, dict) else record.args, extra)
        fields.update(line.redact(extra))
        if (hidden := line.hide(text)) != text:
            record.msg, record.args = hidden, ()
    except Exception:  # A wrong format string, say, for which `logging` prints the arguments.
        record.msg = line.hide(record.msg) if type(record.msg) is str else HIDDEN
        record.args = ()
        fields.update(dict.fromkeys(extra, HIDDEN))
    if stand_in := line.stand_in():
        record.exc_info = (RedactedError, stand_in, None)


def _hook_into_structlog() -> None:
    """Go first in structlog's chain, which a host project may set at any time."""
    processors = structlog.get_config()["processors"]
    if redact_event in processors:
        return
    if isinstance(processors, list):
        processors.insert(0, redact_event)  # In place, since cached loggers hold this list.
    else:
        structlog.configure(processors=[redact_event, *processors])


@cache
def _hook_into_logging() -> None:
    """Once for the process. While no call is running, records pass unchanged."""
    edit_log_records(redact_record)
