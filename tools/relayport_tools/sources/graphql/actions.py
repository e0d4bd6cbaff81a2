"""Tells a schema's actions and namespaces from its data.

GraphQL runs whatever is selected, and a schema does not say which fields change something. Many
group their mutations under a namespace (`mutation { crates { removeAll } }`), or put them on a
record. So this goes by a field's place, name, arguments and result.
"""

import re
from functools import cache
from typing import Any

import graphql

from relayport_tools.sources.graphql.action_names import has_verb, is_command
from relayport_tools.sources.reading.naming import folded, singular, words

MAX_NAMESPACE_DEPTH = 5
_OF_MUTATIONS = re.compile(r"(^|_)(ops|operations|mutations|actions|commands|mutators?)$")
_OF_QUERIES = re.compile(r"(^|_)(query|queries|namespace|api|ops|operations)$")
_PAYLOAD = re.compile(r"(^|_)(payload|result|response|output|outcome)$")
_PERMISSIONS = re.compile(r"(^|_)(permissions?|abilities|capabilities|rights|privileges)$")
_PAYLOAD_FIELDS = frozenset(("clientmutationid", "usererrors", "errors", "ok", "success"))
_ACTING_ARGUMENTS = frozenset(("dryrun", "force", "confirm", "idempotencykey", "clientmutationid"))
_KEYS = frozenset(("id", "uuid", "nodeid"))
_READING = frozenset(("get", "list", "find", "search", "fetch", "by", "count"))


def fields_of(declared: Any) -> dict[str, graphql.GraphQLField]:
    return getattr(graphql.get_named_type(declared), "fields", {})


def is_list(declared: Any) -> bool:
    return graphql.is_list_type(graphql.get_nullable_type(declared))


def is_leaf(field: graphql.GraphQLField) -> bool:
    return graphql.is_leaf_type(graphql.get_named_type(field.type))


def needs_no_arguments(field: graphql.GraphQLField) -> bool:
    return not any(map(graphql.is_required_argument, field.args.values()))


class Actions:
    def __init__(self, schema: graphql.GraphQLSchema) -> None:
        self.schema = schema
        self._holds_mutations = cache(self._find_mutations)
        self._holds_queries = cache(self._find_queries)
        self._is_command = cache(self._judge_command)
        # Types whose every field is taken for an action.
        self._groups: set[Any] = {
            named for named in schema.type_map.values() if self._is_named_group(named)
        }
        self._payloads: set[Any] = set()
        waiting = [schema.mutation_type] if schema.mutation_type else []
        seen = set(waiting)
        while waiting:
            holder = waiting.pop()
            if not _is_record(holder) or holder is schema.mutation_type:
                self._groups.add(holder)
            for name, field in holder.fields.items():
                named = graphql.get_named_type(field.type)
                if self.is_mutation_namespace(name, field) and named not in seen:
                    seen.add(named)
                    waiting.append(named)
                elif _PAYLOAD.search(_spelled(named)) and fields_of(named):
                    self._payloads.add(named)
        # Some schemas have one type for both roots.
        self._groups.discard(schema.query_type)

    def is_action(self, holder: Any, name: str) -> bool:
        """Whether selecting this field may change something, or leads to fields that do."""
        holder = graphql.get_named_type(holder)
        result = graphql.get_named_type(holder.fields[name].type)
        if result in self._groups or (holder in self._groups and folded(name) not in _KEYS):
            return True
        is_wrapper = holder in self._payloads or _is_payload(holder)
        return (result in self._payloads and not is_wrapper) or self._is_command(holder, name)

    def is_query(self, holder: Any, name: str) -> bool:
        """Whether a field in a namespace of queries only reads."""
        if _is_named_for_record(name, fields_of(holder)[name]):
            return True
        return not self.is_action(holder, name) or (
            not _READING.isdisjoint(words(name)[:1]) and not self._is_command(holder, name)
        )

    def is_mutation_namespace(
        self, name: str, field: graphql.GraphQLField, depth: int = MAX_NAMESPACE_DEPTH
    ) -> bool:
        named = graphql.get_named_type(field.type)
        if not self._may_be_namespace(field) or _is_payload(named):
            return False
        subject = words(_OF_MUTATIONS.sub("", "_".join(words(name))))
        is_namesake = set(map(singular, subject)) <= set(map(singular, words(named.name)))
        if self._is_named_group(named):
            # `createCrate: CrateOps` does something itself; `export: ExportOps` does not.
            return is_namesake or not has_verb(name)
        takes_input = any(fields_of(argument.type) for argument in field.args.values())
        if takes_input or (has_verb(name) and not is_namesake):
            return False
        if _is_record(named):
            # `order(id)` picks an order, while `order(productId)` places one.
            keys = {*_KEYS, "slug", "key", "name", f"{folded(name)}id"}
            picks = is_namesake and not has_verb(name) and keys.issuperset(map(folded, field.args))
            return picks and any(self._is_command(named, each) for each in fields_of(named))
        if not field.args and not has_verb(name) and named.name.endswith(("Mutation", "Namespace")):
            return True
        found = self._holds_mutations(named, depth)
        if has_verb(name) or (field.args and not is_namesake):
            return found * 2 > len(fields_of(named))
        return found > 0

    def is_query_namespace(
        self, field: graphql.GraphQLField, *, at_root: bool, depth: int = MAX_NAMESPACE_DEPTH
    ) -> bool:
        named = graphql.get_named_type(field.type)
        if not self._may_be_namespace(field) or _is_record(named):
            return False
        if _OF_QUERIES.search(_spelled(named)) or named in self._groups:
            return True
        found = self._holds_queries(named, depth)
        return found > 0 if at_root and not field.args else found * 2 >= len(fields_of(named)) > 0

    def operations_in(self, namespace: Any, *, is_mutation: bool) -> list[str]:
        """The fields of a namespace that are worth a tool each. The rest are its own data."""
        fields = fields_of(namespace)
        if is_mutation:
            return [
                name
                for name, field in fields.items()
                if self.is_action(namespace, name) or not needs_no_arguments(field)
            ]
        if _OF_QUERIES.search(_spelled(namespace)) or namespace in self._groups:
            return list(fields)
        return [
            name
            for name, field in fields.items()
            if _needs_own_call(field)
            or (is_list(field.type) and not is_leaf(field))
            or self.is_query_namespace(field, at_root=False)
        ]

    def _may_be_namespace(self, field: graphql.GraphQLField) -> bool:
        named = graphql.get_named_type(field.type)
        return (
            bool(fields_of(named))
            and not is_list(field.type)
            and "pageInfo" not in fields_of(named)
            and named not in (self.schema.query_type, self.schema.mutation_type)
        )

    def _is_named_group(self, named: Any) -> bool:
        is_output = graphql.is_object_type(named) or graphql.is_interface_type(named)
        if not is_output or not _OF_MUTATIONS.search(_spelled(named)):
            return False
        # A type such as `user_actions` may be an ordinary table of records.
        return not _is_record(named) or any(self._is_command(named, each) for each in named.fields)

    def _find_mutations(self, named: Any, depth: int) -> int:
        return sum(
            not needs_no_arguments(field)
            or self._is_command(named, name)
            or (depth > 1 and self.is_mutation_namespace(name, field, depth - 1))
            for name, field in named.fields.items()
        )

    def _find_queries(self, named: Any, depth: int) -> int:
        return sum(
            _needs_own_call(field)
            or (depth > 1 and self.is_query_namespace(field, at_root=False, depth=depth - 1))
            for field in named.fields.values()
        )

    def _judge_command(self, holder: Any, name: str) -> bool:
        field = holder.fields[name]
        result = graphql.get_named_type(field.type)
        if not _ACTING_ARGUMENTS.isdisjoint(map(folded, field.args)):
            return True
        if result.name == "Void":
            return True
        is_flag = result.name == "Boolean"
        is_permission = is_flag and _PERMISSIONS.search(_spelled(holder))
        if not field.args and (is_permission or _is_named_for_record(name, field)):
            return False
        # The arguments of a list only filter it, and those of a plain value may format it.
        is_many = is_list(field.type) or "pageInfo" in fields_of(result)
        is_steered = any(folded(each) not in ("format", "unit", "locale") for each in field.args)
        looks_active = _is_payload(result) or (not is_many and (result is holder or is_steered))
        return is_command(
            name, is_flag=is_flag, looks_active=looks_active, description=field.description or ""
        )


def _spelled(named: Any) -> str:
    return "_".join(words(named.name))


def _is_record(named: Any) -> bool:
    return not _KEYS.isdisjoint(map(folded, fields_of(named)))


def _is_named_for_record(name: str, field: graphql.GraphQLField) -> bool:
    """Whether the field is named after the record type that it returns, as in `invite: Invite`."""
    result = graphql.get_named_type(field.type)
    return folded(name) == folded(result.name) and _is_record(result)


def _is_payload(named: Any) -> bool:
    fields = fields_of(named)
    if not fields or _is_record(named) or _OF_MUTATIONS.search(_spelled(named)):
        return False
    is_named = bool(_PAYLOAD.search(_spelled(named)))
    return is_named or not _PAYLOAD_FIELDS.isdisjoint(map(folded, fields))


def _needs_own_call(field: graphql.GraphQLField) -> bool:
    return not needs_no_arguments(field) or "pageInfo" in fields_of(field.type)
