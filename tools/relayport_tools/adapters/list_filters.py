"""A viewset's filters as the arguments of its search tool."""

from typing import Any

from django import forms

from relayport_tools.adapters.field_schemas import choice_schema
from relayport_tools.schemas import Schema

# The first match counts, so subclasses come before their bases.
_FORM_FIELDS: list[tuple[Any, Schema]] = [
    (forms.BooleanField, {"type": "boolean"}),
    (forms.IntegerField, {"type": "number"}),
    (forms.DateTimeField, {"type": "string", "format": "date-time"}),
    (forms.DateField, {"type": "string", "format": "date"}),
]


def filter_arguments(view: Any, model: Any) -> dict[str, Schema]:
    arguments: dict[str, Schema] = {}
    for backend in (each() for each in getattr(view, "filter_backends", ())):
        if hasattr(backend, "get_filterset_class"):  # django-filter, which we do not depend on.
            filterset = backend.get_filterset_class(view, model and model._default_manager.none())
            for name, each in filterset.base_filters.items() if filterset else ():
                arguments |= _from_filter(name, each)
        elif hasattr(backend, "get_schema_operation_parameters"):
            arguments |= _from_backend(backend, view)
    return arguments


def _from_backend(backend: Any, view: Any) -> dict[str, Schema]:
    described = {
        each["name"]: each.get("schema", {}) | {"description": str(each.get("description", ""))}
        for each in backend.get_schema_operation_parameters(view)
    }
    if search := getattr(backend, "search_param", None):
        fields = [name.lstrip("^=@$") for name in getattr(view, "search_fields", None) or ()]
        if not fields:
            return {}
        described[search]["description"] = f"Words to find in {', '.join(fields)}."
    ordering = getattr(backend, "ordering_param", None)
    sortable = getattr(view, "ordering_fields", None)
    if ordering and isinstance(sortable, list | tuple):
        names = ", ".join(each if isinstance(each, str) else each[0] for each in sortable)
        described[ordering]["description"] = f"One of {names}; a minus before it reverses it."
    return described


def _from_filter(name: str, declared: Any) -> dict[str, Schema]:
    # By its class, since making the form field may query the database.
    field_class = declared.field_class
    widget = declared.extra.get("widget") or getattr(field_class, "base_widget_class", None)
    if suffixes := getattr(widget or field_class.widget, "suffixes", None):
        return {"_".join(filter(None, [name, end])): {"type": "string"} for end in suffixes}
    schema = next((dict(s) for kind, s in _FORM_FIELDS if issubclass(field_class, kind)), {})
    if isinstance(choices := declared.extra.get("choices"), list | tuple):
        schema = choice_schema({v: label for v, label in choices if not isinstance(label, list)})
    schema = schema or {"type": "string"}
    if hasattr(field_class, "base_widget_class"):
        schema = {"type": "string", "description": "Values with commas between them."}
    elif issubclass(field_class, forms.MultipleChoiceField | forms.ModelMultipleChoiceField):
        schema = {"type": "array", "items": schema}
    if help_text := declared.extra.get("help_text"):
        schema["description"] = str(help_text)
    return {name: schema}
