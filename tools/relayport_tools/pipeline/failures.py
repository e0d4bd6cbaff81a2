"""From any exception to one of the contract's errors, giving away nothing internal."""

import logging
import time
from uuid import UUID

import orjson
from django.core.exceptions import (
    NON_FIELD_ERRORS,
    DisallowedHost,
    ObjectDoesNotExist,
    PermissionDenied,
    ValidationError,
)
from django.db import DataError, IntegrityError
from django.http import Http404
from django.utils import translation
from django.utils.translation import gettext as _
from psycopg_pool import PoolTimeout

from relayport_tenants.base import errors
from relayport_tenants.base.database import is_connection_error
from relayport_tenants.isolation import row_refusals
from relayport_tenants.isolation.table_advice import advice_on
from relayport_tools.authoring.calls import CallTimedOut, Reply
from relayport_tools.pipeline.sensitive import note_secrets_in_error

logger = logging.getLogger("relayport.calls")

_DEADLOCK, _SERIALIZATION_FAILURE, _LOCK_NOT_AVAILABLE = "40P01", "40001", "55P03"
_INDEX_ROW_TOO_LARGE = "54000"
_QUERY_CANCELED = "57014"


def failure(error: errors.ToolError) -> Reply:
    return Reply(orjson.dumps(error.as_body()), error)


class DatabaseUnreachable(errors.UpstreamError):
    def __init__(self) -> None:
        super().__init__(
            _("The database cannot be reached. Try again, with the same idempotency key if any.")
        )


def as_tool_error(error: Exception, reference: UUID, deadline: float) -> errors.ToolError:
    note_secrets_in_error(error)
    if isinstance(error, errors.ToolError):
        return error
    if isinstance(error, ObjectDoesNotExist | Http404):
        return errors.NotFound(_("No such record."))
    if isinstance(error, PermissionDenied):
        return errors.Forbidden(_("You do not have permission to do this."))
    if isinstance(error, DisallowedHost):
        return errors.Forbidden(_("This host name is not in the server's ALLOWED_HOSTS."))
    if isinstance(error, ValidationError):
        return errors.InvalidArguments(_describe(error))
    if row_refusals.is_unlinked(error):
        return row_refusals.UnlinkedTenant()

    expected = _from_database(error, deadline)
    if expected:
        # Without its text, in which Postgres quotes the values.
        cause = type(error.__cause__ or error).__name__
        logger.warning("Call failed in the database with %s. Reference: %s", cause, reference)
        return expected
    fault = errors.our_fault(reference)
    if advice := advice_on(error):
        fault.advice = advice
        with translation.override(None):
            error.add_note(str(advice))
    logger.error("Call failed. Reference: %s", reference, exc_info=error)
    return fault


def _describe(error: ValidationError) -> str:
    return " ".join(
        " ".join(messages) if field == NON_FIELD_ERRORS else f"{field}: {' '.join(messages)}"
        for field, messages in ValidationError(error.update_error_dict({})).message_dict.items()
    )


def _from_database(error: Exception, deadline: float) -> errors.ToolError | None:
    sqlstate = getattr(error.__cause__, "sqlstate", None)
    if isinstance(error, DataError) or sqlstate == _INDEX_ROW_TOO_LARGE:
        return errors.InvalidArguments(_("A value is too long or out of range."))
    if isinstance(error, IntegrityError):
        return errors.Conflict(
            _("This clashes with existing records, or refers to one that does not exist.")
        )
    if sqlstate in (_DEADLOCK, _SERIALIZATION_FAILURE, _LOCK_NOT_AVAILABLE):
        return errors.RateLimited(_("Another change to the same records is under way. Try again."))
    if isinstance(error.__cause__, PoolTimeout):
        return errors.RateLimited(_("The service is busy. Try again shortly."))
    if sqlstate == _QUERY_CANCELED or (is_connection_error(error) and time.monotonic() > deadline):
        return CallTimedOut()
    if is_connection_error(error):
        return DatabaseUnreachable()
    return None
