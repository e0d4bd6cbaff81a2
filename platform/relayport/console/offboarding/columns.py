"""Which of a table's columns an export holds, and each value exactly as it is stored."""

import base64
import json
import math
import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import orjson
from django.db import connection
from django.db.models import BooleanField, DateField, Expression, F, Field, Func, TextField

from relayport.console.offboarding.tables import TenantTable
from relayport_tenants.base.conf import Setting
from relayport_tenants.base.redaction.rule import HIDDEN, is_secret_name
from relayport_tenants.secrets import ENCRYPTED_PREFIX, CiphertextField

# More to leave out of exports, each as `app_label.model` or `app_label.model.field`.
EXPORT_OMIT: Setting[list[str]] = Setting("RELAYPORT_EXPORT_OMIT", [])
# Columns to export whole though a name says that they hold a secret, as `app_label.model.field`.
EXPORT_KEEP: Setting[list[str]] = Setting("RELAYPORT_EXPORT_KEEP", [])

# A stored reply is whole, sensitive fields included. The audit log has it without them.
STORED_REPLIES = (
    "relayport_tools.idempotencykey.result_json",
    "relayport_tools.idempotencykey.pending_entry",
    "relayport_tools.idempotencykey.fingerprint",
    "relayport_jobs.approval.fingerprint",
)
# It is a hash of the client's PKCE secret, though its name does not say so.
CODE_CHALLENGE = "relayport_portal.oauthgrant.code_challenge"
_AS_JSON = "to_jsonb(%(expressions)s)::text"
_JSON_STRING = re.compile(r'("(?:[^"\\]|\\.)*+")(:?)')


def omitted() -> set[str]:
    return {name.lower() for name in (*STORED_REPLIES, CODE_CHALLENGE, *EXPORT_OMIT.value)}


def exported_fields(tenant_table: TenantTable) -> list["Field[Any, Any]"]:
    return [field for field in tenant_table.fields if not _is_left_out(field)]


def _label(field: "Field[Any, Any]") -> str:
    return f"{field.model._meta.label_lower}.{field.name.lower()}"


def _is_kept(field: "Field[Any, Any]") -> bool:
    return _label(field) in {name.lower() for name in EXPORT_KEEP.value}


def _is_left_out(field: "Field[Any, Any]") -> bool:
    return _label(field) in omitted() or _is_secret(field)


def _is_secret(field: "Field[Any, Any]") -> bool:
    if isinstance(field, CiphertextField):
        return True
    if _is_kept(field) or isinstance(field, BooleanField | DateField):
        return False
    if field.is_relation:
        return _is_secret(field.target_field)  # type: ignore[attr-defined]
    return is_secret_name(field.name) or is_secret_name(field.column or "")


class Column:
    """One exported column. It notes what it has hidden, for the archive's table of contents."""

    def __init__(self, tenant_table: TenantTable, field: "Field[Any, Any]") -> None:
        self.field, self.name = field, field.attname
        self.hidden: set[str] = set()
        kind = field.db_type(connection) or ""
        # Python would round the numbers in JSON, and has no date for `infinity`.
        self._is_date = kind == "date" or kind == "timestamp with time zone"
        self._is_json = kind.startswith(("json", "hstore"))
        self._may_be_encrypted = tenant_table.is_relayports
        self._is_kept = _is_kept(field)

    @property
    def expression(self) -> Expression | F:
        if self._is_json or self._is_date:
            return Func(F(self.name), template=_AS_JSON, output_field=TextField())
        return F(self.name)

    def export(self, value: Any) -> Any:
        """What `expression` selected, as something that `orjson` writes without loss."""
        if value is None:
            return None
        if self._is_date:
            return _date_text(orjson.loads(value))
        if self._is_json:
            return orjson.Fragment(value) if self._is_kept else self._json(value)
        # A job's result or error is stored encrypted only when it holds a secret.
        if self._may_be_encrypted and isinstance(value, str) and value.startswith(ENCRYPTED_PREFIX):
            self.hidden.add(self.name)
            return HIDDEN
        if not isinstance(value, _PLAIN):
            # A field's own class, whose `str` may be only a summary.
            value = self.field.get_prep_value(value)
        return _exact(value)

    def _json(self, text: str) -> Any:
        names = {orjson.loads(name) for name, colon in _JSON_STRING.findall(text) if colon}
        if not any(map(is_secret_name, names)):
            return orjson.Fragment(text)
        value = json.loads(text, parse_int=orjson.Fragment, parse_float=orjson.Fragment)
        return self._without_secrets(value)

    def _without_secrets(self, value: Any, name: str = "") -> Any:
        if name and not isinstance(value, bool | None) and is_secret_name(name):
            self.hidden.add(f"{self.name}.{name}")
            return HIDDEN
        if isinstance(value, dict):
            return {key: self._without_secrets(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self._without_secrets(item) for item in value]
        return value


_PLAIN = str | int | float | Decimal | bytes | memoryview | list | dict | time | timedelta | UUID


def _date_text(text: str) -> str:
    with suppress(ValueError):
        return (datetime if "T" in text else date).fromisoformat(text).isoformat()
    return text


def _exact(value: Any) -> Any:
    match value:
        case None | bool() | str():
            return value
        case int():
            return orjson.Fragment(f"{value:d}")
        case float():
            return float(value) if math.isfinite(value) else json.dumps(value)
        case Decimal():
            return format(value, "f")
        case date() | time():
            return value.isoformat()
        case bytes() | memoryview():
            return base64.b64encode(value).decode()
        case list() | tuple():
            return [_exact(item) for item in value]
        case dict():
            return {str(key): _exact(item) for key, item in value.items()}
    return str(value)
