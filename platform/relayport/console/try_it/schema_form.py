"""A form drawn from a tool's input schema. It only shapes values: the pipeline judges them."""

import json
from decimal import Decimal
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from relayport_tenants.base.encoding import parse_fraction
from relayport_tenants.base.errors import MalformedRequest
from relayport_tools.authoring.arguments import json_input
from relayport_tools.authoring.arguments.decimals import MAX_DIGITS
from relayport_tools.authoring.arguments.validation import types_of
from relayport_tools.authoring.schemas import SENSITIVE_KEYWORD, Schema

LONG_TEXT_FROM = 300
OUTLINE_DEPTH = 4
EMPTY_VALUES: dict[str, Any] = {"string": "", "integer": 0, "number": 0, "boolean": False}


class JsonField(forms.CharField):
    widget = forms.Textarea(attrs={"rows": 5, "spellcheck": "false", "data-code": True})

    def clean(self, value: Any) -> Any:
        text = super().clean(value)
        try:
            return json_input.parse(text.encode()) if text else None
        except MalformedRequest as error:
            raise forms.ValidationError(error.message) from error


class OneOfField(forms.ChoiceField):
    """Gives back the chosen value with its JSON type."""

    def __init__(self, values: list[Any], **options: Any) -> None:
        labels = [value if isinstance(value, str) else json.dumps(value) for value in values]
        choices = [("", "—"), *zip(map(json.dumps, values), labels, strict=True)]
        super().__init__(choices=choices, **options)

    def clean(self, value: Any) -> Any:
        return json.loads(super().clean(value) or "null")


class NumberField(forms.DecimalField):
    def clean(self, value: Any) -> Any:
        number: Decimal | None = super().clean(value)
        if number is None:
            return None
        return int(number) if number == int(number) else parse_fraction(str(number))


class ArgumentsForm(forms.Form):
    """One field for each argument. A field left empty is not sent, so its default applies."""

    def __init__(self, schema: Schema, data: Any = None) -> None:
        super().__init__(data, prefix="argument", label_suffix="")
        required = schema.get("required", ())
        for name, part in schema.get("properties", {}).items():
            self.fields[name] = _field(
                name, part if isinstance(part, dict) else {}, name in required
            )

    @property
    def arguments(self) -> Any:
        return {name: value for name, value in self.cleaned_data.items() if value not in (None, "")}


class RawArgumentsForm(forms.Form):
    """All arguments as one JSON object, for what fields cannot say, such as null."""

    def __init__(self, schema: Schema, data: Any = None) -> None:
        super().__init__(data, label_suffix="")
        self.fields["arguments"] = JsonField(
            label=_("Arguments as JSON"), initial=json.dumps(outline(schema), indent=2)
        )
        self.fields["arguments"].widget.attrs["rows"] = 12

    @property
    def arguments(self) -> Any:
        return self.cleaned_data["arguments"]


def _field(name: str, schema: Schema, required: bool) -> forms.Field:
    options: dict[str, Any] = {
        "label": name,
        "required": required,
        "help_text": str(schema.get("description", "")),
    }
    types = types_of(schema) - {"null"}
    hint = _hint(schema)
    if values := schema.get("enum") or ([schema["const"]] if "const" in schema else []):
        return OneOfField([value for value in values if value is not None], **options)
    if types == {"boolean"}:
        return OneOfField([True, False], **options)
    field: forms.Field
    if schema.get(SENSITIVE_KEYWORD) and types == {"string"}:
        widget = forms.PasswordInput(attrs={"autocomplete": "off"})
        field = forms.CharField(widget=widget, strip=False, **options)
    elif types and types <= {"integer", "number"}:
        field = NumberField(max_digits=MAX_DIGITS, **options)
        field.widget.attrs["step"] = "1" if types == {"integer"} else "any"
    elif "string" in types and not types & {"object", "array"}:
        field = forms.CharField(widget=_text_widget(schema), **options)
    else:
        field = JsonField(**options)
        hint = json.dumps(outline(schema), ensure_ascii=False)
        if required:
            field.initial = json.dumps(outline(schema), ensure_ascii=False, indent=2)
    if hint:
        field.widget.attrs["placeholder"] = hint
    return field


def _text_widget(schema: Schema) -> forms.Widget:
    if schema.get("format") == "date":
        return forms.TextInput(attrs={"type": "date"})
    if schema.get("maxLength", 0) >= LONG_TEXT_FROM:
        return forms.Textarea(attrs={"rows": 3})
    return forms.TextInput()


def _hint(schema: Schema) -> str:
    if schema.get("default") is not None:
        return str(schema["default"])
    if examples := schema.get("examples"):
        return str(examples[0])
    return "2026-01-31T09:00:00+08:00" if schema.get("format") == "date-time" else ""


def outline(schema: Any, depth: int = OUTLINE_DEPTH) -> Any:
    """A value of the right shape, with its required parts, for a person to fill in."""
    if not isinstance(schema, dict) or not depth:
        return None
    if given := schema.get("enum") or schema.get("examples"):
        return given[0]
    types = types_of(schema)
    if "object" in types:
        parts: dict[str, Any] = schema.get("properties", {})
        return {name: outline(parts.get(name), depth - 1) for name in schema.get("required", parts)}
    if "array" in types:
        return [outline(schema["items"], depth - 1)] if schema.get("items") else []
    return next((empty for kind, empty in EMPTY_VALUES.items() if kind in types), None)
