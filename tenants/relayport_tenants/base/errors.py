"""The ten error codes of `orgrelay-connector/1`. Messages are shown to people."""

from functools import cached_property
from typing import ClassVar
from uuid import UUID

from django.utils.functional import Promise
from django.utils.translation import gettext as _

MAX_MESSAGE_LENGTH = 2000


class ToolError(Exception):
    code: ClassVar[str] = "internal_error"
    status: ClassVar[int] = 500
    # A final answer is stored under the idempotency key; any other frees the key for a retry.
    final: ClassVar[bool] = False
    # For the vendor's developers, in try-it and the testing kit. A caller never gets it.
    advice: Promise | None = None

    def __init__(self, message: str | Promise) -> None:
        super().__init__(message)

    @cached_property
    def message(self) -> str:
        # Worded on first use, so that an error raised before the tenant is known gets its language.
        return str(self.args[0])[:MAX_MESSAGE_LENGTH]

    @property
    def headers(self) -> dict[str, str]:
        return {}

    def as_body(self) -> dict[str, dict[str, str]]:
        return {"error": {"code": self.code, "message": self.message}}


class InvalidArguments(ToolError):
    code, status, final = "invalid_arguments", 422, True


class UnknownTool(ToolError):
    code, status, final = "unknown_tool", 404, True


class NotFound(ToolError):
    code, status, final = "not_found", 404, True


class Unauthorized(ToolError):
    code, status = "unauthorized", 401

    @property
    def headers(self) -> dict[str, str]:
        return {"WWW-Authenticate": "Bearer"}


class Forbidden(ToolError):
    code, status, final = "forbidden", 403, True


class Conflict(ToolError):
    code, status, final = "conflict", 409, True


class IdempotencyConflict(ToolError):
    code, status, final = "idempotency_conflict", 409, True


class RateLimited(ToolError):
    code, status = "rate_limited", 429

    def __init__(self, message: str | Promise, retry_after: int = 1) -> None:
        super().__init__(message)
        self.retry_after = max(1, retry_after)

    @property
    def headers(self) -> dict[str, str]:
        return {"Retry-After": str(self.retry_after)}


class UpstreamError(ToolError):
    """Something we depend on failed. From an external write it means: outcome unknown."""

    code, status = "upstream_error", 502


class InternalError(ToolError):
    pass


ERRORS_BY_CODE: dict[str, type[ToolError]] = {
    error.code: error for error in ToolError.__subclasses__()
}


class NotCarriedOut(UpstreamError):
    """An external write that provably had no effect, so its key may be used again."""


class SchemaViolation(InvalidArguments):
    """Arguments refused before the tool ran. MCP words this apart from a tool's own refusal."""


class MalformedRequest(SchemaViolation):
    status = 400


class BodyTooLarge(MalformedRequest):
    status = 413


def our_fault(reference: UUID | str) -> InternalError:
    """All that a caller learns of an unexpected failure. The log has the rest, by `reference`."""
    message = _("Something went wrong on our side. Reference: %(reference)s.")
    return InternalError(message % {"reference": reference})
