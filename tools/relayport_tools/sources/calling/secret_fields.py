"""The redaction rule for one operation, with an admin's `sensitive` and `not_sensitive` lists."""

from collections.abc import Iterator
from typing import Any

from relayport_tenants.base.redaction.names import spelling_of
from relayport_tenants.base.redaction.rule import DEFAULT_RULE, Rule
from relayport_tools.authoring.schemas import SENSITIVE_KEYWORD, alternatives
from relayport_tools.sources.operations import Operation


def rule_for(operation: Operation) -> Rule:
    if not operation.sensitive and not operation.not_sensitive:
        return DEFAULT_RULE
    return Rule(
        _with_arguments(operation, operation.sensitive),
        _with_arguments(operation, operation.not_sensitive),
    )


def _with_arguments(operation: Operation, names: tuple[str, ...]) -> list[str]:
    """`names`, plus the tool's argument names for any that are the upstream's parameter names."""
    spellings = set(map(spelling_of, names))
    named = (each for each in operation.binding.parameters if spelling_of(each.name) in spellings)
    return [*names, *(each.argument for each in named if each.argument)]


def without_cleared_marks(schema: Any, rule: Rule, name: str = "", parent: str = "") -> Any:
    """`schema` without the importer's marks on fields that an admin has called not sensitive."""
    if rule is DEFAULT_RULE or not isinstance(schema, dict):
        return schema
    kept = dict(schema)
    if rule.correction(name, parent) is False:
        kept.pop(SENSITIVE_KEYWORD, None)
    for keyword in kept.keys() & {"items", "additionalProperties"}:
        kept[keyword] = without_cleared_marks(kept[keyword], rule, name, parent)
    for keyword in kept.keys() & {"anyOf", "oneOf", "allOf"}:
        kept[keyword] = [without_cleared_marks(each, rule, name, parent) for each in kept[keyword]]
    if "properties" in kept:
        kept["properties"] = {
            key: without_cleared_marks(field, rule, key, name)
            for key, field in kept["properties"].items()
        }
    return kept


def sensitive_fields(operation: Operation) -> list[str]:
    """The arguments and result fields that logs leave out, named as an admin would list them."""
    rule = rule_for(operation)
    schemas = (operation.input_schema, operation.output_schema)
    return sorted({name for schema in schemas for name in _sensitive_in(schema, rule)})


def _sensitive_in(schema: Any, rule: Rule, parent: str = "") -> Iterator[str]:
    for branch in alternatives(schema):
        yield from _sensitive_in(branch.get("items"), rule, parent)
        for name, field in branch.get("properties", {}).items():
            is_marked = any(
                each.get(SENSITIVE_KEYWORD) is True
                for declared in alternatives(field)
                for each in (declared, *alternatives(declared.get("items")))
            )
            if rule.is_secret(name, parent):
                yield name if rule.is_secret(name) else f"{parent}.{name}"
            elif is_marked and rule.correction(name, parent) is not False:
                yield name
            else:
                yield from _sensitive_in(field, rule, name)
