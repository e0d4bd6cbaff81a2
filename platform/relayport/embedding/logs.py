"""In a host project, our log lines obey its LOGGING setting."""

from typing import Any

import structlog
from structlog.typing import EventDict

_render = structlog.processors.KeyValueRenderer(repr_native_str=True)


def log_through_django() -> None:
    """Left alone, structlog would print every call to standard output."""
    if not structlog.is_configured():
        structlog.configure(
            processors=[structlog.stdlib.filter_by_level, _as_log_call],
            logger_factory=structlog.stdlib.LoggerFactory(),
            wrapper_class=structlog.stdlib.BoundLogger,
        )


def _as_log_call(logger: Any, method: str, event: EventDict) -> dict[str, Any]:
    exc_info, message = event.pop("exc_info", None), event.pop("event", "")
    return {"msg": f"{message} {_render(logger, method, event)}".strip(), "exc_info": exc_info}
