"""The stand-alone server's log: one JSON object a line on standard error.

Our own code logs with `logging`, to loggers under `relayport`, and in a host project that is all.
Here structlog formats those records, and is set up for toolsets that log with it.
"""

import logging
import sys
from typing import Any

import orjson
import structlog
from structlog.typing import EventDict, Processor

from relayport.server.log_output import bounded, survive_unwritable_log
from relayport_tenants.base.redaction.logs import TrustedLine, hide_by_shape, redact_event

# These report every request, task or connection at INFO, some with URLs that may hold secrets.
NOISY_LOGGERS = ("celery", "httpcore2", "httpx", "httpx2", "kombu", "mcp", "psycopg")

_EXTRA = structlog.stdlib.ExtraAdder()
_STAMPS: list[Processor] = [
    structlog.contextvars.merge_contextvars,
    structlog.processors.add_log_level,
    structlog.processors.TimeStamper(fmt="iso", key="time"),
]


class _Formatter(structlog.stdlib.ProcessorFormatter):
    def __init__(self, enrich: list[Processor], render: Processor) -> None:
        chain = [structlog.stdlib.add_logger_name, _add_extra, *enrich]
        super().__init__(processor=render, foreign_pre_chain=chain)
        self._for_trusted_lines = [*_STAMPS, render]

    def format(self, record: logging.LogRecord) -> str:
        if not isinstance(record.msg, TrustedLine):
            return super().format(record)
        line: Any = dict(record.msg)
        level = record.levelname.lower()
        for process in self._for_trusted_lines:
            line = process(None, level, line)
        return line


def _render_json(logger: Any, method: str, event: EventDict) -> str:
    try:
        return orjson.dumps(event, default=str).decode()
    except orjson.JSONEncodeError:  # Such as a lone surrogate from a caller.
        return orjson.dumps({name: ascii(value) for name, value in event.items()}).decode()


def configure(options: dict[str, str]) -> None:
    """Django calls this with the LOGGING setting."""
    survive_unwritable_log()
    level = logging.getLevelNamesMapping()[options["level"]]
    enrich: list[Processor] = [*_STAMPS, structlog.processors.format_exc_info, hide_by_shape]
    render: Processor = _render_json
    if options["format"] == "text":
        render = structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty(), timestamp_key="time")
    render = bounded(render)

    structlog.configure(
        processors=[redact_event, *enrich, render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(enrich, render))
    logging.basicConfig(level=level, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in NOISY_LOGGERS:
        logging.getLogger(name).setLevel(max(level, logging.WARNING))


def _add_extra(logger: Any, method: str, event: EventDict) -> EventDict:
    """A record's `extra` fields, but not the objects that Django and Celery attach."""
    extra = _EXTRA(logger, method, {"_record": event["_record"]})
    return {**{k: v for k, v in extra.items() if isinstance(v, str | int | float)}, **event}
