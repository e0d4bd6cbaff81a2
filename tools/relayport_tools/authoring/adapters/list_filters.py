"""A viewset's filters as the arguments of its search tool."""

from typing import Any

from django import forms

from relayport_tools.authoring.adapters.field_schemas import choice_schema
from relayport_tools.authoring.adapters.whole_days import COMPARISONS, WHOLE_DAY
from relayport_tools.authoring.arguments.durations import DURATION_FORMAT
from relayport_tools.authoring.schemas import FORMAT_KEYWORD, Schema

# The first match counts, so subclasses come before their bases.
_FORM_FIELDS: list[tuple[Any, Schema]] = [
    (forms.BooleanField, {"type": "boolean"}),
    (forms.IntegerField, {"type": "number"}),
    (forms.DateTimeField, {"type": "string", "format": "date-time"}),
    (forms.DateField, {"type": "string", "format": "date"}),
    (
        forms.DurationField,
        {"type": "string", FORMAT_KEYWORD: "duration", "description": DURATION_FORMAT},
    ),
]


def filter_arguments(view: Any, model: Any) -> dict[str, Schema]:
    arguments: dict[str, Schema] = {}
    for backend in (each() for each in getattr(view, "filter_backends", ())):
        if hasattr(backend, "get_filterset_class"):  # django-filter, which we do not depend on.
            for name, each in _declared(backend, view, model).items():
                arguments |= _from_filter(name, each)
        elif hasattr(backend, "get_schema_operation_parameters"):
            arguments |= _from_backend(backend, view)
    return arguments


def timestamp_bounds(view: Any, model: Any) -> dict[str, str]:
    """The arguments that django-filter compares with a timestamp, each with its comparison."""
    return {
        argument: comparison
        for backend in getattr(view, "filter_backends", ())
        if hasattr(backend, "get_filterset_class")
        for name, each in _declared(backend(), view, model).items()
        for argument, comparison in _bounds(name, each).items()
    }


def _declared(backend: Any, view: Any, model: Any) -> dict[str, Any]:
    filterset = backend.get_filterset_class(view, model and model._default_manager.none())
    return filterset.base_filters if filterset else {}


def _bounds(name: str, declared: Any) -> dict[str, str]:
    if declared.method or hasattr(declared.field_class, "base_widget_class"):
        return {}  # What such a filter does with a date is not ours to say.
    if declared.field_class.__name__ in ("DateTimeRangeField", "IsoDateTimeRangeField"):
        start, end = (declared.extra.get("widget") or declared.field_class.widget).suffixes
        return {f"{name}_{start}": "gte", f"{name}_{end}": "lte"}
    is_timestamp = issubclass(declared.field_class, forms.DateTimeField)
    is_bound = is_timestamp and declared.lookup_expr in COMPARISONS
    return {name: declared.lookup_expr} if is_bound else {}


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
    if _bounds(name, declared):
        schema["description"] = WHOLE_DAY
    if help_text := declared.extra.get("help_text"):
        schema["description"] = f"{help_text} {schema.get('description', '')}".strip()
    return {name: schema}
