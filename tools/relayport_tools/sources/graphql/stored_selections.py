"""Takes the actions out of a default selection that is already stored.

A migration calls this, so it works on plain JSON and uses no model. It changes neither a tool's
name nor its arguments.
"""

from typing import Any

import graphql

from relayport_tools.sources.graphql.action_names import is_command, names_attribute
from relayport_tools.sources.graphql.actions import Actions, fields_of
from relayport_tools.sources.graphql.selections import NOTHING


def remove_actions(operation: dict[str, Any], actions: Actions, *, is_default: bool) -> None:
    """Change `operation` in place.

    A selection that an admin wrote is kept, but the error fields that we add to it are pruned.
    """
    binding, schema = operation["binding"], actions.schema
    is_mutation = binding["root"] == "mutation"
    holder: Any = schema.mutation_type if is_mutation else schema.query_type
    for name in (*(each["field"] for each in binding.get("namespaces", ())), binding["field"]):
        field = fields_of(holder).get(name)
        holder = field.type if field else None
    if binding["connection"]:
        edges = fields_of(holder).get("edges")
        node = fields_of(holder).get("nodes") or fields_of(edges and edges.type).get("node")
        holder = node.type if node else None

    binding["error_fields"] = {
        name: inner and (_pruned(inner, _type_of(holder, name), actions) or NOTHING)
        for name, inner in binding["error_fields"].items()
        if not _is_action(holder, name, actions)
    }
    if not is_default or not binding["selection"]:
        return
    before = binding["selection"]
    kept = _pruned(before, holder, actions)
    if field is None:
        is_namespace = not kept
    elif is_mutation:
        is_namespace = actions.is_mutation_namespace(binding["field"], field)
    else:
        is_namespace = kept in ("", NOTHING) and actions.is_query_namespace(field, at_root=True)
    binding["selection"] = NOTHING if is_namespace else kept or NOTHING
    if is_namespace:
        binding["only_groups"] = True

    record = operation["output_schema"] or {}
    if operation["paging"]:
        record = record.get("properties", {}).get("items", {}).get("items", {})
    for name in _names(before) - _names(binding["selection"]):
        record.get("properties", {}).pop(name, None)


def _parsed(selection: str) -> graphql.SelectionSetNode:
    query = graphql.parse(selection, no_location=True).definitions[0]
    assert isinstance(query, graphql.OperationDefinitionNode)
    return query.selection_set


def _names(selection: str) -> set[str]:
    chosen = _parsed(selection).selections
    return {each.name.value for each in chosen if isinstance(each, graphql.FieldNode)}


def _pruned(selection: str, holder: Any, actions: Actions) -> str:
    """The selection without its actions, or an empty string if nothing is left."""
    return _selection_text(_parsed(selection), holder, actions)


def _selection_text(chosen: graphql.SelectionSetNode, holder: Any, actions: Actions) -> str:
    # A default selection has no aliases, arguments or named fragments.
    kept = []
    for each in chosen.selections:
        if isinstance(each, graphql.InlineFragmentNode) and each.type_condition:
            name = each.type_condition.name.value
            label, inner_type = f"... on {name}", actions.schema.get_type(name)
        elif isinstance(each, graphql.FieldNode):
            label, inner_type = each.name.value, _type_of(holder, each.name.value)
            if _is_action(holder, label, actions):
                continue
        else:
            continue
        if not each.selection_set:
            kept.append(label)
        elif inner := _selection_text(each.selection_set, inner_type, actions):
            kept.append(f"{label} {inner}")
    return f"{{ {' '.join(kept)} }}" if kept else ""


def _type_of(holder: Any, name: str) -> Any:
    field = fields_of(holder).get(name)
    return field.type if field else None


def _is_action(holder: Any, name: str, actions: Actions) -> bool:
    if name in fields_of(holder):
        return actions.is_action(holder, name)
    # A deprecated tool may be older than the stored schema, which leaves only the name to go by.
    return is_command(name, is_flag=not names_attribute(name), looks_active=False)
