"""A tool: its definition and its callable, whichever source supplied them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any, Literal

from django.core.exceptions import ImproperlyConfigured
from django.utils.translation import gettext as _

from relayport_tenants.base.redaction.rule import DEFAULT_RULE, Rule
from relayport_tenants.isolation.row_refusals import blame_external_id
from relayport_tools import contract
from relayport_tools.authoring.arguments.conversions import Shape, holds_json_text
from relayport_tools.authoring.calls import Call
from relayport_tools.authoring.long_ids import write_long_ids_as_text
from relayport_tools.authoring.portable import portable
from relayport_tools.authoring.schemas import Schema, has_sensitive_fields

Access = Literal["read", "write"]
# One string, or one for each language.
Text = str | Mapping[str, str]


class DefinitionError(ImproperlyConfigured):
    pass


class MalformedResult(Exception):
    """A tool returned something other than what it declares."""


class Runs(Enum):
    # In the call's transaction, under row security.
    IN_SCOPE = auto()
    # In the call's transaction, seeing everything. Built-in tools only: they filter by tenant.
    AS_OWNER = auto()
    # Outside any transaction, because its effects are outside our database.
    EXTERNALLY = auto()


@dataclass(frozen=True, eq=False, kw_only=True)
class Tool:
    name: str
    access: Access
    title: Text = ""
    description: str = ""
    input_schema: Schema
    output_schema: Schema | None = None
    # Turns the arguments as sent into those that `run` takes. Raises `SchemaViolation`.
    validate: Callable[[dict[str, Any]], dict[str, Any]]
    # Returns the result object. A write's has `ok`, `id` and `message`.
    run: Callable[[Call, dict[str, Any]], dict[str, Any]]
    runs: Runs = Runs.IN_SCOPE
    # Runs as the owner just before tenant scope begins, to load what tools may not read.
    prepare: Callable[[Call], None] | None = None
    # What to use instead.
    deprecated: str = ""
    # How long the upstream remembers our idempotency key. Within this time, a write whose outcome
    # is unknown may safely be sent again.
    resend_seconds: int = 0
    # Set on a tool that starts a job: what the worker runs.
    job: "JobWork | None" = None
    # Set on a tool that is enabled for a tenant whenever any job tool is, and only then.
    follows_jobs: bool = False
    # The name of the imported source that supplies it.
    source: str = ""
    # Decides which argument and result fields are kept out of logs.
    secret_rule: Rule = DEFAULT_RULE

    def __post_init__(self) -> None:
        if fault := self._fault():
            raise DefinitionError(f"{self.name}: {fault}")

    def _fault(self) -> str:
        if not contract.TOOL_NAME.fullmatch(self.name):
            return _(
                "a tool's name is domain.action in lower-case letters, digits and underscores, "
                "with 2 to 24 characters before the dot and 2 to 40 after it."
            )
        if self.input_schema.get("type") != "object":
            return _("the input schema must be of type object.")
        for argument in self.input_schema.get("properties", {}):
            if not contract.PROPERTY_NAME.fullmatch(argument):
                return _(
                    "the argument name %(name)s must be at most 64 ASCII letters, digits, "
                    "underscores, dots and hyphens."
                ) % {"name": argument}
        return text_fault(self.title)

    def invoke(self, call: Call, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            result = self.run(call, arguments)
        except ValueError as error:
            blame_external_id(error, call.tenant.external_id)
            raise
        write_long_ids_as_text(result, self._result_shape)
        return result

    def unpacked(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Parse objects and lists that were sent as JSON strings, so that secrets in them are
        found.
        """
        return self._argument_shape.unpacked(arguments) if holds_json_text(arguments) else arguments

    @cached_property
    def published_schema(self) -> Schema:
        """The input schema that callers are shown."""
        return portable(self.input_schema)

    @cached_property
    def _argument_shape(self) -> Shape:
        return Shape(self.input_schema)

    @cached_property
    def _result_shape(self) -> Shape:
        return Shape(self.output_schema)

    @property
    def is_write(self) -> bool:
        return self.access == "write"

    @property
    def underscore_name(self) -> str:
        return self.name.replace(".", "_")

    @cached_property
    def has_sensitive_arguments(self) -> bool:
        return has_sensitive_fields(self.input_schema)

    @cached_property
    def has_sensitive_results(self) -> bool:
        return has_sensitive_fields(self.output_schema)

    @property
    def full_description(self) -> str:
        """The description with any deprecation notice, which the contract wants the AI to see."""
        if not self.deprecated:
            return self.description
        return f"Deprecated: {self.deprecated} {self.description}".strip()


@dataclass(frozen=True)
class JobWork:
    tool: Tool
    seconds: float


class ToolGroup:
    """A set of tools. The catalogue finds tools by looking for instances of this in a module."""

    def __init__(self, *tools: Tool) -> None:
        self.tools = list(tools)

    def add(self, *tools: Tool) -> None:
        self.tools.extend(tools)


def text_fault(text: Text) -> str:
    if isinstance(text, Mapping) and (not text or not set(text) <= set(contract.LANGUAGES)):
        return _("a text's languages must be among %(languages)s.") % {
            "languages": ", ".join(contract.LANGUAGES)
        }
    return ""


def in_language(text: Text, language: str) -> str:
    if not isinstance(text, Mapping):
        return str(text)
    return text.get(language) or text.get("en") or next(iter(text.values()))
