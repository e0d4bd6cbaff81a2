"""What tools from models and from viewsets share: names, wording, paging arguments and errors."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import InvalidOperation
from typing import Any, TypedDict

from django.core.exceptions import FieldDoesNotExist, ImproperlyConfigured
from django.db import DatabaseError
from django.utils import timezone, translation
from django.utils.dateparse import parse_duration
from django.utils.text import capfirst
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop
from pydantic import TypeAdapter
from rest_framework.settings import api_settings

from relayport_tenants.base.encoding import with_long_floats
from relayport_tenants.base.errors import Forbidden, InvalidArguments
from relayport_tenants.isolation.row_refusals import is_foreign_row
from relayport_tenants.models import DJANGO_LANGUAGES
from relayport_tools.authoring.adapters.records import is_currency_code
from relayport_tools.authoring.arguments.conversions import Shape
from relayport_tools.authoring.arguments.durations import duration_fault, is_ambiguous
from relayport_tools.authoring.arguments.validation import (
    Validator,
    checked_decimals,
    schema_validator,
    violation,
)
from relayport_tools.authoring.calls import Call
from relayport_tools.authoring.definitions import Access, DefinitionError, Text, Tool
from relayport_tools.authoring.paging import Cursor, Limit
from relayport_tools.authoring.schemas import (
    SENSITIVE_KEYWORD,
    Schema,
    schema_of,
    without_validation_marks,
)
from relayport_tools.contract import DEFAULT_PAGE_SIZE

_TITLES = {
    "search": gettext_noop("Search %(plural)s"),
    "get": gettext_noop("Get %(noun)s"),
    "create": gettext_noop("Create %(noun)s"),
    "update": gettext_noop("Update %(noun)s"),
    "delete": gettext_noop("Delete %(noun)s"),
}
_MESSAGES = {
    "create": gettext_noop("%(noun)s %(id)s created."),
    "update": gettext_noop("%(noun)s %(id)s updated."),
    "delete": gettext_noop("%(noun)s %(id)s deleted."),
}
# For the AI, like a docstring, and so not translated.
_DESCRIPTIONS = {
    "search": "Search {plural}. Returns {fields}, a page at a time.",
    "get": "Get one {noun} by its {key}. Returns {fields}.",
    "create": "Create one {noun}. Returns its id and the new record.",
    "update": "Change one {noun}, found by its {key}. Send only the fields that are to change.",
    "delete": "Delete one {noun}, found by its {key}. This cannot be undone.",
}


class AdapterOptions(TypedDict, total=False):
    # Put before each action, so that one domain can hold several models: "comment_".
    prefix: str
    # By action.
    titles: Mapping[str, Text]
    descriptions: Mapping[str, str]
    # An amount's field, and an ISO 4217 code or the field that holds one.
    money: Mapping[str, str]
    # Fields to keep out of the audit log.
    sensitive: Collection[str]


@dataclass
class Assembly:
    domain: str
    noun: Any
    plural: Any
    # The argument that picks one record.
    key: str
    options: AdapterOptions
    prepare: Callable[[Call], None] | None

    def tool(
        self,
        action: str,
        access: Access,
        run: Callable[[Call, dict[str, Any]], dict[str, Any]],
        arguments: Schema,
        result: Schema,
        *,
        fields: Collection[str] = (),
        description: str = "",
    ) -> Tool:
        def run_for_tenant(call: Call, given: dict[str, Any]) -> dict[str, Any]:
            try:
                with timezone.override(call.tenant.zone):
                    return run(call, with_long_floats(given))
            # Such as the year 1 in a zone east of UTC, or more digits than a serializer rounds to.
            except (OverflowError, InvalidOperation) as error:
                raise InvalidArguments(_("A value is too long or out of range.")) from error
            except DatabaseError as error:
                if is_foreign_row(error):
                    raise Forbidden(_("A record must belong to this tenant.")) from error
                raise

        for name, currency in self.options.get("money", {}).items():
            if name in arguments["properties"] and is_currency_code(currency):
                amount = arguments["properties"][name]
                amount["description"] = f"{amount.get('description', '')} In {currency}.".strip()
        arguments, result = self._marked(arguments), self._marked(result)
        return Tool(
            name=f"{self.domain}.{self.options.get('prefix', '')}{action}",
            access=access,
            title=self.options.get("titles", {}).get(action) or self._title(action),
            description=self.options.get("descriptions", {}).get(action)
            or description
            or self._description(action, fields),
            input_schema=without_validation_marks(arguments),
            output_schema=result,
            validate=_validator(arguments),
            run=run_for_tenant,
            prepare=self.prepare,
        )

    def written(self, action: str, key: Any, record: Any) -> dict[str, Any]:
        key = "" if key is None else str(key)
        message = _("Done.")
        if key and action in _MESSAGES:
            message = capfirst(_(_MESSAGES[action]) % {"noun": self.noun, "id": key}) or message
        result = {"ok": True, "id": key, "message": message}
        return result if record is None else result | {"record": record}

    def _title(self, action: str) -> Text:
        if action not in _TITLES:
            return f"{action.replace('_', ' ').capitalize()} ({self.noun})"
        titles = {}
        for tag, language in DJANGO_LANGUAGES.items():
            with translation.override(language):
                titles[tag] = _(_TITLES[action]) % {"noun": self.noun, "plural": self.plural}
        return titles

    def _description(self, action: str, fields: Collection[str]) -> str:
        with translation.override("en"):
            wording = _DESCRIPTIONS.get(action, "Run the action {action} on {plural}.")
            listed = ", ".join(fields) or "their fields"
            return wording.format(**vars(self), action=action, fields=listed)

    def _marked(self, schema: Any) -> Any:
        """The schema with each sensitive field marked, however deep."""
        if not isinstance(schema, dict):
            return schema
        marked = {keyword: self._marked(value) for keyword, value in schema.items()}
        for name in self.options.get("sensitive", ()):
            if name in marked.get("properties", {}):
                marked["properties"][name][SENSITIVE_KEYWORD] = True
        return marked

    def check_named_fields(self, known: Collection[str]) -> None:
        """A misspelt name would put a secret in the log, or leave an amount bare."""
        named = {*self.options.get("money", {}), *self.options.get("sensitive", ())}
        if unknown := sorted(named - set(known)):
            raise TypeError(_("no such field: %(names)s.") % {"names": ", ".join(unknown)})


def _validator(schema: Schema) -> Validator:
    validate, shape = schema_validator(schema), Shape(schema)
    timed = "'duration'" in str(schema)

    def with_own_checks(arguments: dict[str, Any]) -> dict[str, Any]:
        for path, value, formats in shape.formatted(shape.unpacked(arguments)) if timed else ():
            if formats == {"duration"} and not _is_duration(value):
                raise violation([(path, duration_fault())])
        valid = validate(arguments)
        checked_decimals(valid, schema)
        return valid

    return with_own_checks


def _is_duration(value: Any) -> bool:
    try:
        return (
            isinstance(value, str) and not is_ambiguous(value) and parse_duration(value) is not None
        )
    except (OverflowError, ValueError):
        return False


@contextmanager
def defining(domain: str, source: type, options: AdapterOptions) -> Iterator[None]:
    """Report a fault in the vendor's declaration under the name of what was being adapted."""
    try:
        if unknown := sorted(options.keys() - AdapterOptions.__optional_keys__):
            raise TypeError(_("no such option: %(names)s.") % {"names": ", ".join(unknown)})
        yield
    except DefinitionError:
        raise
    except (TypeError, FieldDoesNotExist, ImproperlyConfigured) as error:
        raise DefinitionError(f"{domain}, {source.__name__}: {error}") from error


def paging_arguments() -> dict[str, Schema]:
    cursor = schema_of(TypeAdapter(Cursor), "validation")
    return {
        "cursor": {"type": "string", "description": cursor["description"]},
        "limit": schema_of(TypeAdapter(Limit), "validation") | {"default": DEFAULT_PAGE_SIZE},
    }


def take_paging(arguments: dict[str, Any]) -> tuple[str | None, int]:
    return arguments.pop("cursor", None), int(arguments.pop("limit", DEFAULT_PAGE_SIZE))


def invalid(detail: Any) -> InvalidArguments:
    """From the `detail` of DRF's `ValidationError`."""
    return InvalidArguments(violation(_faults(detail, ())).message)


def _faults(detail: Any, path: tuple[str | int, ...]) -> Iterator[tuple[Any, str]]:
    if isinstance(detail, Mapping):
        for name, inner in detail.items():
            is_field = name not in (api_settings.NON_FIELD_ERRORS_KEY, "detail", "__all__")
            yield from _faults(inner, (*path, name) if is_field else path)
    elif isinstance(detail, list):
        for position, inner in enumerate(detail):
            yield from _faults(inner, path if isinstance(inner, str) else (*path, position))
    else:
        yield path, str(detail).removesuffix(".")
