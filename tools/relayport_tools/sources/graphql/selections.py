"""Chooses the default selection of fields for a GraphQL operation. An admin can replace it."""

import re
from functools import cache
from typing import Any

import graphql

from relayport_tools.sources.graphql.actions import (
    Actions,
    fields_of,
    is_leaf,
    is_list,
    needs_no_arguments,
)

MAX_LEAVES = 80
MAX_DEPTH = 5
NOTHING = "{ __typename }"
_MAX_OWN_LEAVES = 35  # leaves room for totals, addresses and other nested values
_MAX_NESTED_LEAVES = 14
_MAX_BRANCHES = 10
_LABELS = ("id", "name", "title", "number", "sku", "code", "slug", "login", "email", "status")
_ESSENTIAL = re.compile("total|price|pricing|amount|quantity|lines|items|lineItems")
_ERROR_FIELD = re.compile(r"errors|.*Errors|.*_errors")
# Asking for a field that the credential may not read can make the whole record null.
_RESTRICTED = re.compile(r"requires?\b[^.]{0,80}\b(permission|scope)", re.IGNORECASE)

Tree = dict[str, "Tree"]


def connection_of(declared: Any) -> tuple[str, Any] | None:
    """For a Relay connection: its selection, with "%s" for that of a node, and the node's type."""
    fields = fields_of(declared)
    if is_list(declared) or "pageInfo" not in fields:
        return None
    if not {"hasNextPage", "endCursor"} <= fields_of(fields["pageInfo"].type).keys():
        return None
    total = "totalCount " if "totalCount" in fields and is_leaf(fields["totalCount"]) else ""
    around = f"{total}pageInfo {{ hasNextPage endCursor }}"
    if "nodes" in fields:
        return f"{{ {around} nodes %s }}", fields["nodes"].type
    if "edges" in fields and (node := fields_of(fields["edges"].type).get("node")):
        return f"{{ {around} edges {{ node %s }} }}", node.type
    return None


class Selector:
    """Asks for a record's own values, its nested values, and labels of the records that it names.

    It never selects an action. It never follows a connection; nor a list in a row of a page, which
    would multiply its cost.
    """

    def __init__(self, actions: Actions) -> None:
        self.actions, self.schema = actions, actions.schema
        self._value = cache(self._nested_value)

    def selection(self, declared: Any, *, is_payload: bool, is_row: bool) -> str:
        named = graphql.get_named_type(declared)
        if graphql.is_leaf_type(named):
            return ""
        if isinstance(named, graphql.GraphQLUnionType):
            return _selection_text(self._branches(named))
        if is_payload and "id" not in fields_of(named):
            return _selection_text(self._payload(named))
        return _selection_text(self._record(named, MAX_LEAVES, is_row=is_row))

    def error_fields(self, payload: Any) -> dict[str, str]:
        """The fields in which a mutation's payload lists refusals, each with its selection."""
        if is_list(payload) or "id" in fields_of(payload):
            return {}  # a record, whose `errors` are its own data
        found = {}
        for name, field in fields_of(payload).items():
            if (
                _ERROR_FIELD.fullmatch(name)
                and self._is_data(payload, name)
                and field.deprecation_reason is None
            ):
                leaves = [
                    key
                    for key, each in fields_of(field.type).items()
                    if is_leaf(each) and self._is_data(field.type, key)
                ]
                told = [key for key in leaves if key in ("field", "message", "code")] or leaves[:5]
                is_text = is_leaf(field)
                found[name] = "" if is_text else f"{{ {' '.join(told or ['__typename'])} }}"
        return found

    def _payload(self, payload: Any) -> Tree:
        """A payload is only a wrapper: the records in it are what was asked for."""
        tree: Tree = {
            name: {} for name in self._leaves(payload) if not _ERROR_FIELD.fullmatch(name)
        }
        for name, field in self._nested(payload).items():
            if not _ERROR_FIELD.fullmatch(name) and (space := MAX_LEAVES - _count(tree)) > 0:
                tree[name] = self._record(field.type, space, is_row=is_list(field.type))
        return {
            name: inner
            for name, inner in tree.items()
            if inner or is_leaf(fields_of(payload)[name])
        }

    def _record(self, declared: Any, space: int, *, is_row: bool) -> Tree:
        tree: Tree = {name: {} for name in self._leaves(declared)[: min(space, _MAX_OWN_LEAVES)]}
        nested = self._nested(declared)
        for name in sorted(nested, key=lambda name: not _ESSENTIAL.fullmatch(name)):
            inner = graphql.get_named_type(nested[name].type)
            leaves = self._leaves(inner)
            if not is_list(nested[name].type):
                branch = self._value(inner, 1)
            elif is_row:
                continue
            else:
                branch = {leaf: {} for leaf in leaves[: 10 if _ESSENTIAL.fullmatch(name) else 3]}
            if branch and _count(tree) + _count(branch) <= space:
                tree[name] = branch
        return tree

    def _nested_value(self, named: Any, depth: int) -> Tree:
        """A value such as an amount of money or an address, or else another record's labels."""
        leaves = self._leaves(named)
        if "id" in leaves and "Address" not in named.name:
            return {name: {} for name in leaves[:2] if name in _LABELS}
        parts = {
            name: graphql.get_named_type(field.type)
            for name, field in self._nested(named).items()
            if not is_list(field.type) and "id" not in fields_of(field.type)
        }
        if parts and depth == MAX_DEPTH - 1:
            return {}
        tree: Tree = {name: {} for name in leaves[: 2 if depth > 1 else _MAX_NESTED_LEAVES]}
        for name in sorted(parts, key=lambda name: "price" not in name):
            branch = self._value(parts[name], depth + 1)
            if branch and _count(tree) + _count(branch) <= _MAX_NESTED_LEAVES // min(depth, 2):
                tree[name] = branch
        return tree

    def _nested(self, declared: Any) -> dict[str, graphql.GraphQLField]:
        return {
            name: field
            for name, field in fields_of(declared).items()
            if (inner := fields_of(field.type))
            and "pageInfo" not in inner
            and graphql.get_named_type(field.type) is not self.schema.query_type
            and self._is_wanted(declared, name)
        }

    def _leaves(self, declared: Any) -> list[str]:
        """The scalar fields of a type, with ids, names and amounts first."""
        names = [
            name
            for name, field in fields_of(declared).items()
            if is_leaf(field) and self._is_wanted(declared, name)
        ]
        labels = [name for name in _LABELS if name in names]
        return list(dict.fromkeys([*labels, *filter(_ESSENTIAL.fullmatch, names), *names]))

    def _branches(self, union: graphql.GraphQLUnionType) -> Tree:
        tree: Tree = {"__typename": {}}
        types: dict[str, str] = {}  # branches may share a field only if its type is the same
        for member in union.types[:_MAX_BRANCHES]:
            leaves = [
                name
                for name, field in member.fields.items()
                if is_leaf(field) and self._is_wanted(member, name)
            ]
            leaves.sort(key=lambda name: name not in (*_LABELS, "message"))
            for name in leaves[: MAX_LEAVES // min(len(union.types), _MAX_BRANCHES)]:
                if types.setdefault(name, str(member.fields[name].type)) == str(
                    member.fields[name].type
                ):
                    tree.setdefault(f"... on {member.name}", {})[name] = {}
        return tree

    def _is_wanted(self, holder: Any, name: str) -> bool:
        field = fields_of(holder)[name]
        is_current = field.deprecation_reason is None
        is_open = not _RESTRICTED.search(field.description or "")
        return is_current and is_open and self._is_data(holder, name)

    def _is_data(self, holder: Any, name: str) -> bool:
        return needs_no_arguments(fields_of(holder)[name]) and not self.actions.is_action(
            holder, name
        )


def _count(tree: Tree) -> int:
    return sum(_count(inner) or 1 for inner in tree.values())


def _selection_text(tree: Tree) -> str:
    fields = [f"{name} {_selection_text(inner)}" if inner else name for name, inner in tree.items()]
    return f"{{ {' '.join(fields)} }}" if fields else NOTHING
