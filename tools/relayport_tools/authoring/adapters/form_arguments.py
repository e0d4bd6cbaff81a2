"""A form's fields as a tool's arguments, and JSON or stored values as those fields' input."""

import json
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from django import forms
from django.contrib.postgres import forms as postgres_forms
from django.db import models
from django.utils import formats
from django.utils.choices import flatten_choices
from rest_framework import ISO_8601, serializers

from relayport_tools.authoring.adapters.field_schemas import key_schema

_NUMBER = int | float | Decimal
_ISO: dict[str, Any] = {"input_formats": [ISO_8601]}
_LENGTHS, _RANGE = ("min_length", "max_length"), ("min_value", "max_value")
# A form field, the argument that stands for it, the bounds that they share, and the type of the
# values that it can read. The first match counts, so subclasses come before their bases.
_KINDS: list[tuple[Any, Any, tuple[str, ...], Any]] = [
    (forms.BooleanField, serializers.BooleanField, (), bool),
    (forms.DecimalField, lambda **o: serializers.DecimalField(None, None, **o), _RANGE, _NUMBER),
    (forms.FloatField, serializers.FloatField, _RANGE, _NUMBER),
    (forms.IntegerField, serializers.IntegerField, _RANGE, _NUMBER),
    (forms.SplitDateTimeField, lambda **o: serializers.DateTimeField(**_ISO, **o), (), datetime),
    (forms.DateTimeField, lambda **o: serializers.DateTimeField(**_ISO, **o), (), datetime),
    (forms.DateField, lambda **o: serializers.DateField(**_ISO, **o), (), date),
    (forms.TimeField, lambda **o: serializers.TimeField(**_ISO, **o), (), time),
    (forms.DurationField, serializers.DurationField, (), timedelta),
    (forms.JSONField, serializers.JSONField, (), object),
    (postgres_forms.HStoreField, serializers.DictField, (), dict),
    (forms.UUIDField, serializers.CharField, (), str | UUID),
    (forms.CharField | forms.ComboField, serializers.CharField, _LENGTHS, str),
]
_ARRAYS = (postgres_forms.SimpleArrayField, postgres_forms.SplitArrayField)
_LISTS = (forms.MultipleChoiceField, forms.ModelMultipleChoiceField, *_ARRAYS)
_MAY_HOLD_ID = (forms.ChoiceField, forms.IntegerField)
_TIMES = (
    serializers.DateTimeField,
    serializers.DateField,
    serializers.TimeField,
    serializers.DurationField,
)


def argument_for(field: Any, *, is_fixed: bool, **options: Any) -> Any:
    """A serializer field that describes what to send. The form does the checking.

    `is_fixed` is false if the form's constructor may change the field's choices and bounds.
    """
    options["help_text"] = field.help_text
    if isinstance(field.widget, forms.PasswordInput):
        options["style"] = {"input_type": "password"}
    if isinstance(field, _ARRAYS):
        child = argument_for(field.base_field, is_fixed=is_fixed)
        return serializers.ListField(child=child, **options)
    if isinstance(field, _LISTS):
        return serializers.ListField(child=_choice(field, is_fixed), **options)
    if isinstance(field, forms.ChoiceField):
        return _choice(field, is_fixed, **options)
    for kind, argument, bounds, _readable in _KINDS:
        if isinstance(field, kind):
            stated = {name: getattr(field, name, None) for name in bounds if is_fixed}
            return argument(**options, **stated)
    if isinstance(field, forms.MultiValueField):
        parts = ", ".join(str(part.label or type(part).__name__) for part in field.fields)
        options["help_text"] = f"{field.help_text} In this order: {parts}.".strip()
        return serializers.ListField(max_length=len(field.fields), **options)
    # A field of the vendor's own gets what a browser would send: text.
    widget = field.widget
    if isinstance(widget, forms.MultiWidget) or getattr(widget, "allow_multiple_selected", False):
        return serializers.ListField(child=serializers.CharField(), **options)
    return serializers.CharField(**options)


def _choice(field: Any, is_fixed: bool, **options: Any) -> Any:
    if isinstance(field, forms.ModelChoiceField):
        if field.queryset is None:
            return serializers.JSONField(**options)
        meta = field.queryset.model._meta
        key = meta.get_field(field.to_field_name) if field.to_field_name else meta.pk
        is_number = key_schema(key)["type"] == "integer"
        return (serializers.IntegerField if is_number else serializers.CharField)(**options)
    # Choices that are not a list are worked out on each use, perhaps from the tenant's rows.
    listed: Any = flatten_choices(field.choices) if isinstance(field.choices, list) else ()
    choices = {value: label for value, label in listed if value not in ("", None)}
    if is_fixed and choices:
        is_text = all(isinstance(value, str) for value in choices)
        may_be_blank = is_text and not field.required and not isinstance(field, _LISTS)
        return serializers.ChoiceField([*choices.items()], allow_blank=may_be_blank, **options)
    if choices:
        named = "; ".join(f"{value}: {label}" for value, label in choices.items())
        options["help_text"] = f"{options.get('help_text', '')} {named}".strip()
    return serializers.JSONField(**options)


def parsed(argument: Any, value: Any) -> Any:
    """Dates and times arrive in the contract's format, whichever formats the form reads."""
    if isinstance(argument, serializers.ListField) and isinstance(value, list):
        return [parsed(argument.child, item) for item in value]
    is_time = isinstance(argument, _TIMES) and value is not None
    return argument.to_internal_value(value) if is_time else value


def in_terms_of(field: Any, stored: Any) -> Any:
    """Where the form asks for a number, a duration is taken to be seconds, and a row its id."""
    if not isinstance(field, forms.ModelChoiceField):
        if isinstance(stored, models.Model) and isinstance(field, _MAY_HOLD_ID):
            return stored.pk
        if isinstance(stored, models.QuerySet):
            return [row.pk for row in stored]
    if isinstance(stored, timedelta) and isinstance(field, forms.IntegerField):
        seconds = stored.total_seconds()
        return int(seconds) if seconds.is_integer() else seconds
    return stored


def can_read(field: Any, stored: Any) -> bool:
    """False where the form turns its input into another type, as text into a list."""
    if isinstance(field, forms.FileField):
        return False
    if stored is None:
        return True
    if isinstance(field, _LISTS):
        return isinstance(stored, list | models.QuerySet)
    if isinstance(field, forms.ChoiceField):
        return True
    return next((isinstance(stored, row[-1]) for row in _KINDS if isinstance(field, row[0])), False)


def as_input(field: Any, value: Any) -> Any:
    """What the field's widget would hand it for this value."""
    if value is None:
        return [] if isinstance(field, (*_LISTS, forms.MultiValueField)) else None
    if isinstance(field, forms.JSONField):
        # Any other value is taken as it is, which keeps every digit of its numbers.
        return json.dumps(value) if isinstance(value, str) or not value else value
    if isinstance(field, forms.SplitDateTimeField) and isinstance(value, datetime):
        return forms.SplitDateTimeWidget().decompress(value)
    if isinstance(field, forms.ModelChoiceField):
        value = field.prepare_value(value)
    if isinstance(field, forms.MultiValueField) and isinstance(value, list):
        return [as_input(part, item) for part, item in zip(field.fields, value, strict=False)]
    if isinstance(value, list):
        return [as_input(getattr(field, "base_field", forms.Field()), item) for item in value]
    if isinstance(value, _NUMBER | UUID) and not isinstance(value, bool):
        # In a language that writes 1.234,5 a localised field would read "1.234" as 1234.
        number = Decimal(str(value)) if isinstance(value, float) else value
        return formats.localize_input(number) if field.localize else str(number)
    return value
