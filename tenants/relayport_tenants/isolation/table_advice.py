"""When Postgres refuses a tool a table or a column, say which, and what a migration must add.

The advice is for the vendor's developers. It never goes into the answer to a call.
"""

import json
import re
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import psycopg
from django.apps import apps
from django.db.models import Model
from django.db.transaction import TransactionManagementError
from django.utils.functional import Promise, lazy
from django.utils.translation import gettext as _
from psycopg.errors import InFailedSqlTransaction, InsufficientPrivilege

from relayport_tenants.isolation.opened_tables import opened_tables
from relayport_tenants.isolation.policies import Access
from relayport_tenants.models import Tenant

_OWN_PACKAGES = ("relayport.", "relayport_events", "relayport_tenants", "relayport_tools")


@dataclass(frozen=True)
class _Refusal:
    message: str
    statement: str = ""


# Set while the last statement that failed in scope was refused a table.
_last_refusal: ContextVar[_Refusal | None] = ContextVar("relayport_last_refusal", default=None)


def note_failure(error: psycopg.Error, statement: object) -> None:
    """Log handlers swallow their errors, and the call then fails later with no cause to show."""
    if not isinstance(error, InFailedSqlTransaction):
        _last_refusal.set(_as_refusal(error, str(statement)))


def advice_on(error: BaseException) -> Promise | None:
    """None unless the error came of a table or column that is not open to tools."""
    refusal = _refusal_behind(error)
    if refusal is None:
        return None
    opened_tables.mark_stale()  # A migration may have run since this process asked.
    # Worded later, since the log and a member of staff need not speak the tenant's language.
    return lazy(_advice, str)(refusal)  # type: ignore[return-value]


def _advice(refusal: _Refusal) -> str:
    model = _model_named_in(refusal.message)
    if model is None or model._meta.app_config.name.startswith(_OWN_PACKAGES):
        return _(
            "Postgres refused the tool: %(message)s. Tools reach only what a migration has opened."
        ) % {"message": refusal.message}
    return _advice_on_table(model, refusal.statement)


def _as_refusal(error: BaseException, statement: str = "") -> _Refusal | None:
    # The same code is used for a row that a policy refuses, though the table is open.
    if isinstance(error, InsufficientPrivilege) and (
        error.diag.source_function != "ExecWithCheckOptions"
    ):
        return _Refusal(error.diag.message_primary or "", statement)
    return None


def _refusal_behind(error: BaseException) -> _Refusal | None:
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    last = _last_refusal.get()
    for link in chain:
        if refusal := _as_refusal(link):
            return last if last and last.message == refusal.message else refusal
    is_aftermath = any(
        isinstance(link, TransactionManagementError | InFailedSqlTransaction) for link in chain
    )
    return last if is_aftermath else None


def _model_named_in(message: str) -> type[Model] | None:
    """Postgres names the table only in its message, which may be in any language."""
    models = apps.get_models(include_auto_created=True)
    by_table = {model._meta.db_table: model for model in models if not model._meta.proxy}
    words = re.findall(r"[\w$-]+", message, re.ASCII)
    return next((by_table[word] for word in reversed(words) if word in by_table), None)


def _advice_on_table(model: type[Model], statement: str) -> str:
    label, table = model._meta.label, model._meta.db_table
    opened = opened_tables.last_seen.get(table)
    names = {"table": table, "owned": _tenant_owned_line(model), "shared": f'Shared("{label}")'}
    names["append_only"] = f'AppendOnly("{label}")'

    if opened and opened.access is Access.APPEND_ONLY:
        advice = _(
            "Tools may only add rows to the table %(table)s. To let them do more, add to a "
            "migration: Closed(%(append_only)s), %(owned)s"
        )
    elif opened and opened.access is Access.SHARED:
        fields = {field.column: field.name for field in model._meta.local_concrete_fields}
        shared = [name for column, name in fields.items() if column not in opened.closed_columns]
        closed = {column: fields[column] for column in fields if column in opened.closed_columns}
        asked = [name for column, name in closed.items() if f'"{column}"' in statement]
        if closed:
            names["shared"] = f'Shared("{label}", fields={json.dumps(shared)})'
        if closed and not re.match(r"\s*(INSERT|UPDATE|DELETE)\b", statement, re.I):
            wider = json.dumps(shared + (asked or ["<field>"]))
            names["wider"] = f'Shared("{label}", fields={wider})'
            names["fields"] = ", ".join(asked or closed.values())
            advice = _(
                "Tools may not read %(fields)s of the table %(table)s. If every tenant's tools "
                "may see that, add to a migration: Closed(%(shared)s), %(wider)s"
            )
        else:
            advice = _(
                "Tools may read the table %(table)s, but not change or lock its rows. To let "
                "them change their tenant's rows, add to a migration: Closed(%(shared)s), %(owned)s"
            )
    elif re.match(rf'\s*INSERT INTO "?{re.escape(table)}\b', statement, re.I):
        advice = _(
            "The table %(table)s is not open to tools. Add to a migration %(append_only)s if it "
            "is a log or history, or else %(owned)s."
        )
    else:
        advice = _(
            "The table %(table)s is not open to tools. Add to a migration %(owned)s, or "
            "%(shared)s if every tenant may read all its rows."
        )
    return advice % names


def _tenant_owned_line(model: type[Model]) -> str:
    start = f'TenantOwned("{model._meta.label}"'
    keys: list[Any] = [field for field in model._meta.local_concrete_fields if field.is_relation]
    for key in keys:
        if key.related_model is Tenant:
            return f'{start}, "{key.name}")'
    for key in sorted(keys, key=lambda key: key.null):
        parent = opened_tables.last_seen.get(key.related_model._meta.db_table)
        if parent and parent.access is Access.TENANT_OWNED:
            return f'{start}, "{key.name}", holds="parent")'
    return f'{start}, "<customer field>", holds="external_id")'
