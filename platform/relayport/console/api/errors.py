"""Every refusal is `{"error": {"code", "message"}}`, with `fields` when input was at fault."""

import logging
from collections.abc import Iterator
from typing import Any
from uuid import uuid4

from django.core import exceptions as django
from django.db import DataError, IntegrityError
from django.http import Http404
from django.utils.translation import gettext as _
from psycopg_pool import PoolTimeout
from rest_framework import exceptions
from rest_framework.response import Response
from rest_framework.settings import api_settings
from rest_framework.views import set_rollback

from relayport_tenants.base.database import is_connection_error
from relayport_tenants.base.errors import RateLimited, our_fault

logger = logging.getLogger(__name__)

CODES = {
    400: "invalid_arguments",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    409: "conflict",
    429: "rate_limited",
    500: "internal_error",
}


class Conflict(exceptions.APIException):
    status_code = 409


class BodyTooLarge(exceptions.APIException):
    status_code = 413
    default_code = "body_too_large"


class TooManyRequests(exceptions.APIException):
    status_code = 429


class Unavailable(exceptions.APIException):
    status_code = 503
    default_code = "unavailable"


def error_response(error: Exception, context: Any = None) -> Response:
    refusal = _as_refusal(error) or _as_our_fault(error)
    set_rollback()
    fields: dict[str, list[str]] = {}
    sentences = []
    for field, problem in _problems(refusal.detail):
        sentences.append(f"{field}: {problem}" if field else problem)
        if field:
            fields.setdefault(field, []).append(problem)
    status = refusal.status_code
    body = {"code": CODES.get(status, refusal.default_code), "message": " ".join(sentences)}
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    if status in (429, 503):
        headers["Retry-After"] = str(getattr(error, "retry_after", 1))
    return Response({"error": body | ({"fields": fields} if fields else {})}, status, None, headers)


def _as_refusal(error: Exception) -> exceptions.APIException | None:
    match error:
        case exceptions.APIException():
            return error
        case django.ValidationError(code="conflict"):
            return Conflict(" ".join(error.messages))
        case django.ValidationError():
            by_field = hasattr(error, "error_dict")
            return exceptions.ValidationError(error.message_dict if by_field else error.messages)
        case Http404():
            return exceptions.NotFound(str(error) or None)
        case django.PermissionDenied():
            return exceptions.PermissionDenied(str(error) or None)
        case django.BadRequest() | django.TooManyFieldsSent():
            return exceptions.ParseError(str(error))
        case RateLimited():
            return TooManyRequests(error.message)
        case _ if isinstance(error.__cause__, PoolTimeout):
            return TooManyRequests(_("The service is busy. Try again shortly."))
        case _ if is_connection_error(error):
            logger.warning("The API could not reach the database: %s", error)
            return Unavailable(_("The database cannot be reached. Try again shortly."))
        case DataError():
            return exceptions.ParseError(_("A value is out of range, or holds a NUL character."))
        case IntegrityError():
            return Conflict(_("Someone else changed this at the same moment. Please try again."))
    return None


def _as_our_fault(error: Exception) -> exceptions.APIException:
    reference = uuid4()
    logger.error("API request failed. Reference: %s", reference, exc_info=error)
    return exceptions.APIException(our_fault(reference).message)


def _problems(detail: Any, path: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(detail, dict):
        for name, inner in detail.items():
            is_general = name in (django.NON_FIELD_ERRORS, api_settings.NON_FIELD_ERRORS_KEY)
            yield from _problems(inner, path if is_general else f"{path}.{name}".lstrip("."))
    elif isinstance(detail, list):
        for inner in detail:
            yield from _problems(inner, path)
    else:
        yield path, str(detail)
