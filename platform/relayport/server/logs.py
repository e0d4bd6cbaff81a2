"""One JSON object a line on standard error, from structlog and from `logging` alike."""

import logging
import sys
from typing import Any

import orjson
import structlog
from structlog.typing import EventDict, Processor

from relayport.server.log_output import bounded, survive_unwritable_log
from relayport_tenants.base.redaction.logs import hide_by_shape, redact_event

# These report every request, task or connection at INFO, some with URLs that may hold secrets.
TALKATIVE_LOGGERS = ("celery", "httpcore2", "httpx", "httpx2", "kombu", "mcp", "psycopg")

_EXTRA = structlog.stdlib.ExtraAdder()


def _render_json(logger: Any, method: str, event: EventDict) -> str:
    try:
        return orjson.dumps(event, default=str).decode()
    except orjson.JSONEncodeError:  # Such as a lone surrogate from a caller.
        return orjson.dumps({name: ascii(value) for name, value in event.items()}).decode()


def configure(options: dict[str, str]) -> None:
    """Django calls this with the LOGGING setting."""
    survive_unwritable_log()
    level = logging.getLevelNamesMapping()[options["level"]]
    enrich: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", key="time"),
        structlog.processors.format_exc_info,
        hide_by_shape,
    ]
    render: Processor = _render_json
    if options["format"] == "text":
        render = structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty(), timestamp_key="time")
    render = bounded(render)

    # structlog writes by itself: a detour through `logging` would cost every call.
    structlog.configure(
        processors=[redact_event, *enrich, render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processor=render,
            foreign_pre_chain=[structlog.stdlib.add_logger_name, _add_extra, *enrich],
        )
    )
    logging.basicConfig(level=level, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in TALKATIVE_LOGGERS:
        logging.getLogger(name).setLevel(max(level, logging.WARNING))


def _add_extra(logger: Any, method: str, event: EventDict) -> EventDict:
    """A record's `extra` fields, but not the objects that Django and Celery attach."""
    extra = _EXTRA(logger, method, {"_record": event["_record"]})
    return {**{k: v for k, v in extra.items() if isinstance(v, str | int | float)}, **event}
