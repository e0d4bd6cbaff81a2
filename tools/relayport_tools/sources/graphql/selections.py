"""Chooses which fields to ask for, until an admin chooses better."""

import re
from collections import deque
from typing import Any

import graphql

MAX_LEAVES = 60
MAX_DEPTH = 3
_MAX_OWN_LEAVES = 40  # leaves room for totals, addresses and other nested values
_MAX_BRANCHES = 10
_LABELS = ("id", "name", "title", "number", "sku", "code", "slug", "login", "email", "status")
_ERROR_FIELD = re.compile(r"errors|.*Errors|.*_errors")
# Asking for a field that the credential may not read can void the whole record.
_RESTRICTED = re.compile(r"requires?\b[^.]{0,80}\b(permission|scope)", re.IGNORECASE)

Tree = dict[str, "Tree"]


def fields_of(declared: Any) -> dict[str, graphql.GraphQLField]:
    return getattr(graphql.get_named_type(declared), "fields", {})


def is_list(declared: Any) -> bool:
    return graphql.is_list_type(graphql.get_nullable_type(declared))


def connection_of(declared: Any) -> tuple[str, Any] | None:
    """For a Relay connection: its selection, with "%s" for that of a node, and the node's type."""
    fields = fields_of(declared)
    if is_list(declared) or "pageInfo" not in fields:
        return None
    if not {"hasNextPage", "endCursor"} <= fields_of(fields["pageInfo"].type).keys():
        return None
    total = "totalCount " if "totalCount" in fields and _is_leaf(fields["totalCount"]) else ""
    around = f"{total}pageInfo {{ hasNextPage endCursor }}"
    if "nodes" in fields:
        return f"{{ {around} nodes %s }}", fields["nodes"].type
    if "edges" in fields and (node := fields_of(fields["edges"].type).get("node")):
        return f"{{ {around} edges {{ node %s }} }}", node.type
    return None


def error_fields(payload: Any) -> dict[str, str]:
    """The fields in which a mutation's payload lists refusals, each with its selection."""
    if is_list(payload) or "id" in fields_of(payload):
        return {}  # a record, whose `errors` are its own data
    found = {}
    for name, field in fields_of(payload).items():
        if _ERROR_FIELD.fullmatch(name) and _is_free(field) and field.deprecation_reason is None:
            leaves = [
                key
                for key, each in fields_of(field.type).items()
                if _is_leaf(each) and _is_free(each)
            ]
            told = [key for key in leaves if key in ("field", "message", "code")] or leaves[:5]
            is_text = _is_leaf(field)
            found[name] = "" if is_text else f"{{ {' '.join(told or ['__typename'])} }}"
    return found


def default_selection(
    schema: graphql.GraphQLSchema, declared: Any, *, is_payload: bool, is_row: bool
) -> str:
    """A record's own values, its nested values, and the labels of the records that it names.

    Connections are never followed; nor are lists in a row of a page, which would multiply its cost.
    """
    named = graphql.get_named_type(declared)
    if graphql.is_leaf_type(named):
        return ""
    if isinstance(named, graphql.GraphQLUnionType):
        return _written(_branches(named))
    tree: Tree = {}
    space = MAX_LEAVES
    # A payload is only a wrapper: the records in it are what was asked for.
    top = -1 if is_payload and "id" not in fields_of(named) else 0
    waiting: deque[tuple[tuple[str, ...], Any, int]] = deque([((), named, top)])
    while waiting and space > 0:
        path, holder, depth = waiting.popleft()
        usable = {
            name: field
            for name, field in fields_of(holder).items()
            if _is_wanted(field) and not (depth < 0 and _ERROR_FIELD.fullmatch(name))
        }
        is_reference = depth > 0 and "id" in usable
        leaves = [name for name, field in usable.items() if _is_leaf(field)]
        labels = [name for name in _LABELS if name in leaves]
        leaves = labels[:2] if is_reference else list(dict.fromkeys(labels + leaves))
        for name in leaves[: min(space, _MAX_OWN_LEAVES if depth <= 0 else 12)]:
            branch = tree
            for key in (*path, name):
                branch = branch.setdefault(key, {})
            space -= 1
        if is_reference or depth + 1 >= MAX_DEPTH:
            continue
        for name, field in usable.items():
            inner = graphql.get_named_type(field.type)
            multiplies = is_list(field.type) and (is_row or depth > 0)
            if fields_of(inner) and not (
                multiplies or inner is schema.query_type or "pageInfo" in fields_of(inner)
            ):
                # Values such as a total's amount come before references to other records.
                is_value = "id" not in fields_of(inner) and not is_list(field.type)
                step = ((*path, name), inner, depth + 1)
                waiting.appendleft(step) if is_value and depth > 0 else waiting.append(step)
    return _written(tree or {"__typename": {}})


def _branches(union: graphql.GraphQLUnionType) -> Tree:
    tree: Tree = {"__typename": {}}
    types: dict[str, str] = {}  # branches may share a field only if its type is the same
    for member in union.types[:_MAX_BRANCHES]:
        leaves = [
            name for name, field in member.fields.items() if _is_leaf(field) and _is_wanted(field)
        ]
        leaves.sort(key=lambda name: name not in (*_LABELS, "message"))
        for name in leaves[: MAX_LEAVES // min(len(union.types), _MAX_BRANCHES)]:
            if types.setdefault(name, str(member.fields[name].type)) == str(
                member.fields[name].type
            ):
                tree.setdefault(f"... on {member.name}", {})[name] = {}
    return tree


def _is_leaf(field: graphql.GraphQLField) -> bool:
    return graphql.is_leaf_type(graphql.get_named_type(field.type))


def _is_free(field: graphql.GraphQLField) -> bool:
    return not any(map(graphql.is_required_argument, field.args.values()))


def _is_wanted(field: graphql.GraphQLField) -> bool:
    is_current = field.deprecation_reason is None
    return is_current and _is_free(field) and not _RESTRICTED.search(field.description or "")


def _written(tree: Tree) -> str:
    return (
        "{ "
        + " ".join(f"{name} {_written(inner)}" if inner else name for name, inner in tree.items())
        + " }"
    )
