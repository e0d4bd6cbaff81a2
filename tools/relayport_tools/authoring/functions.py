"""Builds a tool from an annotated Python function."""

import inspect
import re
from collections.abc import Callable
from typing import Annotated, Any, get_type_hints

from django.utils.translation import gettext as _
from pydantic import (
    ConfigDict,
    Field,
    PydanticUserError,
    TypeAdapter,
    ValidationError,
    create_model,
)

from relayport_tools.authoring.arguments.validation import model_validator
from relayport_tools.authoring.calls import Call
from relayport_tools.authoring.definitions import (
    Access,
    DefinitionError,
    MalformedResult,
    Runs,
    Tool,
)
from relayport_tools.authoring.paging import cuttable
from relayport_tools.authoring.schemas import exact_schema_of, schema_of


def tool_from_function(
    function: Callable[..., Any], name: str, access: Access, external: bool = False, **options: Any
) -> Tool:
    try:
        hints = get_type_hints(function, include_extras=True)
        fields = _argument_fields(function, hints)
        arguments = create_model("Arguments", __config__=ConfigDict(extra="forbid"), **fields)
        input_schema = schema_of(TypeAdapter(arguments), "validation")
        returned: TypeAdapter[Any] = TypeAdapter(hints.get("return", dict[str, Any]))
        output_schema = schema_of(returned, "serialization")
    except (PydanticUserError, NameError, TypeError) as error:
        raise DefinitionError(f"{name}: {error}") from error

    if output_schema.get("type") != "object":
        raise DefinitionError(f"{name}: " + _("a tool must return a model or a dict."))

    def run(call: Call, keywords: dict[str, Any]) -> dict[str, Any]:
        page = function(call, **keywords)
        try:
            result = returned.validate_python(page, from_attributes=True)
        except ValidationError as error:
            raise MalformedResult(error.errors(include_input=False)) from None
        return cuttable(returned.dump_python(result, by_alias=True, warnings=False), page)

    options.setdefault("runs", Runs.EXTERNALLY if external else Runs.IN_SCOPE)
    return Tool(
        name=name,
        access=access,
        description=_description(function),
        input_schema=input_schema,
        output_schema=output_schema,
        validate=model_validator(arguments, exact_schema_of(TypeAdapter(arguments), "validation")),
        run=run,
        **options,
    )


def _argument_fields(function: Callable[..., Any], hints: dict[str, Any]) -> dict[str, Any]:
    if inspect.iscoroutinefunction(function):
        raise TypeError(_("a tool cannot be async, since it runs in a database transaction."))
    parameters = list(inspect.signature(function).parameters.values())
    if not parameters or hints.get(parameters[0].name, Call) is not Call:
        raise TypeError(_("a tool's first parameter must be the Call."))
    fields = {}
    for position, parameter in enumerate(parameters[1:]):
        if parameter.name not in hints or parameter.kind.name.startswith("VAR_"):
            raise TypeError(
                _("%(name)s must be a single parameter with a type annotation.")
                % {"name": parameter.name}
            )
        default = ... if parameter.default is parameter.empty else parameter.default
        # Under an alias, so that a name such as `schema` or `copy` cannot clash with pydantic's.
        annotation = Annotated[hints[parameter.name], Field(alias=parameter.name)]  # type: ignore[name-defined,valid-type]
        fields[f"argument_{position}"] = (annotation, default)
    return fields


def _description(function: Callable[..., Any]) -> str:
    """The function's docstring, with its wrapped lines joined."""
    return re.sub(r"(?<=\S)\n(?=\w)", " ", inspect.getdoc(function) or "")
