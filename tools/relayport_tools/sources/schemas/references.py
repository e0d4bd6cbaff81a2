"""Follows `$ref` inside one document, and flattens `allOf`, `anyOf` and `oneOf`."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from django.utils.translation import gettext as _

from relayport_tools.sources.operations import DocumentError, Schema, Unusable
from relayport_tools.sources.reading.parsing import as_dict, as_list
from relayport_tools.sources.schemas.subtypes import (
    MAX_SUBTYPES,
    NAME,
    Family,
    Hierarchy,
    default_of,
    listed_values,
    mapping_of,
    tag_of,
    tag_schema,
)

MAX_EXPANSION = 10_000_000  # values in one operation, were every `$ref` written out
MAX_WORK = 5_000_000  # schemas and properties looked at, for the whole document
_MAX_CHAIN = 100
_TEXT = {"type": "string"}
_LITERALS = {"example", "examples", "default", "enum", "const"}


class References:
    def __init__(self, document: Any = None) -> None:
        self.document = document
        self._work = 0
        self._sizes: dict[int, float] = {}
        # By id(); each entry keeps its source alive so that the id is not used again.
        self._flat: dict[int, tuple[Schema, Schema]] = {}
        self._united: dict[int, Schema] = {}
        self._hierarchy = Hierarchy(document)
        self._anchors: dict[str, Any] | None = None
        # By id() too: what is known to hold a secret, and what is known to hold none.
        self._with_secret: dict[int, Any] = {}
        self._without_secret: dict[int, Any] = {}

    def follow(self, node: Any) -> dict[str, Any]:
        """The object that `node` stands for. What is written beside a `$ref` wins."""
        node = as_dict(node)
        seen: set[str] = set()
        while isinstance(reference := node.get("$ref"), str):
            if reference in seen:
                raise Unusable(_("The $ref %(ref)s leads only to itself.") % {"ref": reference})
            if len(seen) == _MAX_CHAIN:
                raise Unusable(_("Its schemas are nested too deeply."))
            seen.add(reference)
            self.spend(1)
            beside = {key: value for key, value in node.items() if key != "$ref"}
            target = as_dict(self._target(reference))
            node = {**target, **beside} if beside else target
        return node

    def flat(self, node: Any) -> Schema:
        """`node` with no `$ref` or `allOf` at its top, and any real choice under `anyOf`.

        The same node always gives the same object, which is how callers notice a cycle.
        """
        self.spend(1)
        if not isinstance(node, dict):
            return {}
        if id(node) not in self._flat:
            self._flat[id(node)] = node, {}  # a schema that includes itself adds nothing
            try:
                self._flat[id(node)] = node, self._flatten(node)
            except BaseException:
                del self._flat[id(node)]
                raise
        return self._flat[id(node)][1]

    def united(self, node: Any) -> Schema:
        """Like `flat`, but a choice between objects is one object with all of their fields.

        So is a parent with a discriminator: a choice between its subtypes.
        """
        schema = self.flat(node)
        if id(schema) not in self._united:
            family = self.family(schema) if tag_of(schema) else None
            branches = self._branches(schema)
            if family and not branches and len(family.subtypes) > 1:
                branches = [each.schema for each in family.subtypes]
            whole = self._union(schema, branches)
            if family and "anyOf" not in whole:
                fields = self._fields(whole) | {family.tag: tag_schema(family)}
                whole = whole | {"properties": fields}
            self._united[id(schema)] = whole
        return self._united[id(schema)]

    def family(self, schema: Schema) -> Family | None:
        """The subtypes that a flat schema stands for, if a tag tells them apart."""
        members = self._branches(schema)
        is_parent = not members and bool(tag_of(schema))
        if is_parent:
            members = [schema, *self._hierarchy.subtypes(schema)]
        if not members or len(members) > MAX_SUBTYPES:
            return None
        if is_parent:
            members[1:] = map(self.flat, members[1:])
        if not (tag := tag_of(schema) or self._shared_tag(members)):
            return None
        subtypes = [
            self._hierarchy.subtype(
                each, self._tag_in(each, tag), mapping_of(each) | mapping_of(schema)
            )
            for each in members
        ]
        # A parent is taken for abstract if its subtypes have values and it has none of its own.
        if is_parent and len(members) > 1 and schema.get(NAME) not in mapping_of(schema).values():
            taken = [value for each in subtypes[1:] if each.is_stated for value in each.values]
            if taken:
                left = [each for each in subtypes[0].values if each not in taken]
                values = left if subtypes[0].is_stated else []
                subtypes[0] = replace(subtypes[0], values=values, is_stated=True)
        return Family(tag, subtypes, default_of(schema))

    def _shared_tag(self, branches: list[Schema]) -> str:
        """The discriminator that they all inherit, or a field with another constant in each."""
        if len(inherited := set(map(tag_of, branches))) == 1 and all(inherited):
            return inherited.pop()
        for name in self._fields(branches[0]) if len(branches) > 1 else ():
            values = [listed_values(self._tag_in(each, name)) for each in branches]
            constants = {each[0] for each in values if len(each) == 1}
            if len(constants) == len(branches):
                return name
        return ""

    def _tag_in(self, schema: Schema, tag: str) -> Schema:
        return self.flat(as_dict(schema.get("properties")).get(tag))

    def _union(self, schema: Schema, branches: list[Schema]) -> Schema:
        if not branches or any(set(self.types(branch)) - {"object"} for branch in branches):
            return schema
        options: dict[str, dict[int, Any]] = {}
        for branch in branches:
            for name, field in self._fields(branch).items():
                known = options.setdefault(name, {})
                if field not in itertools.islice(known.values(), 1):  # branches often repeat one
                    known[id(self.flat(field))] = field
        required = [_required(branch) for branch in branches]
        common: Schema = {
            "properties": {name: {"anyOf": [*fields.values()]} for name, fields in options.items()},
            "required": [name for name in required[0] if all(name in other for other in required)],
        }
        if any(branch.get("additionalProperties") for branch in branches):
            common["additionalProperties"] = True
        return self._merged([common, {key: schema[key] for key in schema if key != "anyOf"}])

    def types(self, schema: Schema) -> list[str]:
        """The JSON types that a flat schema allows, null aside; empty if it does not say."""
        declared = schema.get("type")
        names = [str(name).lower() for name in as_list(declared) or [declared]]
        if known := [_TYPES[name] for name in names if name in _TYPES]:
            return list(dict.fromkeys(known))
        if "properties" in schema or "additionalProperties" in schema:
            return ["object"]
        if "items" in schema or "prefixItems" in schema:
            return ["array"]
        if branches := self._branches(schema):
            each = [self.types(branch) for branch in branches]
            return list(dict.fromkeys(itertools.chain(*each))) if all(each) else []
        values = [schema["const"]] if "const" in schema else as_list(schema.get("enum"))
        return list(dict.fromkeys(json_type(value) for value in values if value is not None))

    def holds_secret(self, schema: Schema) -> bool:
        """Whether it, or a schema at any depth under it, is marked as sensitive."""
        seen: dict[int, Any] = {}
        waiting: list[tuple[Any, Any]] = [(schema, None)]
        for entry in waiting:
            node = entry[0]
            if not isinstance(node, dict) or id(node) in seen or id(node) in self._without_secret:
                continue
            if id(node) in self._with_secret or is_secret(node):
                while entry:
                    above, entry = entry
                    self._with_secret[id(above)] = above
                return True
            seen[id(node)] = node
            waiting += [(child, entry) for child in self._subschemas(node)]
        self._without_secret |= seen
        return False

    def _subschemas(self, node: Schema) -> Iterator[Any]:
        if isinstance(reference := node.get("$ref"), str):
            is_pointer = reference == "#" or reference.startswith("#/")
            yield self._pointed_at(reference) if is_pointer else self._anchored().get(reference)
        for keyword in ("properties", "patternProperties"):
            yield from as_dict(node.get(keyword)).values()
        for keyword in ("items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf"):
            yield from as_list(node.get(keyword)) or [node.get(keyword)]
        if tag_of(node):
            yield from self._hierarchy.subtypes(node)

    def check_expanded_size(self, node: Any, identity: str) -> None:
        try:
            size = self._expanded_size(node)
        except RecursionError:
            return  # only a long chain, of which we read no more than the start
        if size > MAX_EXPANSION:
            raise DocumentError(
                _("The $ref links of %(operation)s expand to more than %(limit)d values.")
                % {"operation": identity, "limit": MAX_EXPANSION}
            )

    def spend(self, work: int) -> None:
        self._work += work
        if self._work > MAX_WORK:
            raise DocumentError(
                _("The document's schemas and $ref links expand too far to import.")
            )

    def _branches(self, union: Schema) -> list[Schema]:
        """The flat schemas to choose from, through any unions within unions, each once."""
        found, seen = [], {id(union)}
        waiting: list[tuple[Any, Schema]] = [(node, {}) for node in union.get("anyOf", [])]
        for node, shared in waiting:
            branch = self.flat(node)
            if id(branch) not in seen:
                seen.add(id(branch))
                own = self._merged([shared, branch]) if shared else branch
                if "anyOf" in branch:
                    common = {key: own[key] for key in ("properties", "required") if own.get(key)}
                    waiting += [(inner, common) for inner in branch["anyOf"]]
                else:
                    found.append(own)
        return found

    def _expanded_size(self, node: Any) -> float:
        """The number of values with every `$ref` expanded.

        A cycle gives NaN, which passes the limit: recursive models are common, and are cut short
        later.
        """
        if not isinstance(node, dict | list):
            return 1
        if id(node) not in self._sizes:
            self._sizes[id(node)] = math.nan
            children = node
            if isinstance(node, dict):
                children = [value for key, value in node.items() if key not in _LITERALS]
                if str(node.get("$ref")).startswith("#/"):
                    children.append(self._pointed_at(node["$ref"]))
            self._sizes[id(node)] = sum(map(self._expanded_size, children), 1.0)
        return self._sizes[id(node)]

    def _target(self, reference: str) -> Any:
        if reference == "#" or reference.startswith("#/"):
            target = self._pointed_at(reference)
        else:
            target = self._anchored().get(reference)
            if target is None and ("/" in reference or "." in reference):
                raise DocumentError(
                    _(
                        "The $ref %(ref)s points to a remote address or another file, which is "
                        "never read. Bundle the document into one file."
                    )
                    % {"ref": ascii(reference[:200])}
                )
        if target is None:
            raise Unusable(_("The $ref %(ref)s points to nothing.") % {"ref": reference})
        return target

    def _pointed_at(self, reference: str) -> Any:
        node = self.document
        for step in reference.split("/")[1:]:
            key = unquote(step).replace("~1", "/").replace("~0", "~")
            if isinstance(node, list) and key.isdecimal() and len(key) < 9:
                node = node[int(key)] if int(key) < len(node) else None
            else:
                node = as_dict(node).get(key)
        return node

    def _anchored(self) -> dict[str, Any]:
        """Schemas that have a name of their own to be referred to by."""
        if self._anchors is None:
            self._anchors = dict(as_dict(as_dict(self.document).get("definitions")))
            waiting = [self.document]
            while waiting:
                node = waiting.pop()
                for keyword, prefix in (("$id", ""), ("$anchor", "#")):
                    if isinstance(name := as_dict(node).get(keyword), str):
                        self._anchors[prefix + name] = node
                waiting.extend(as_dict(node).values() or as_list(node))
        return self._anchors

    def _flatten(self, node: Schema) -> Schema:
        own = {key: node[key] for key in node if key not in ("$ref", "allOf", "oneOf", "anyOf")}
        parts = [self._as_parent(part, node) for part in as_list(node.get("allOf"))]
        if isinstance(node.get("$ref"), str):
            self.follow(node)  # refuses a loop of references
            parts.append(self.flat(self._target(node["$ref"])))
        choices = _choices(node)
        branches = [each for each in choices if not _is_null(self.flat(each))]
        if len(branches) < len(choices) or any(allows_null(self.flat(each)) for each in branches):
            own["nullable"] = True
        if len(branches) == 1:
            parts.append(self.flat(branches[0]))
        elif branches:
            own["anyOf"] = branches
        # Another name for one schema, or a wrapper around it, goes by that schema's name.
        is_alias = "$ref" in node or len(branches) == 1
        tagged = next((part for part in parts if tag_of(part) and NAME in part), None)
        if not is_alias and (name := self._hierarchy.names.get(id(node))):
            own[NAME] = name
        elif tagged and len(parts) > 1:
            own[NAME] = tagged[NAME]
        tag = tag_of(own)
        is_inherited = any(tag in as_dict(part.get("properties")) for part in parts)
        if tag and not is_inherited and not self._each_states(tag, branches):
            # With a field of its own it is read as one object, and `united` describes the tag.
            own["properties"] = {tag: _TEXT} | as_dict(own.get("properties"))
        return self._merged([part for part in (*parts, own) if part])

    def _each_states(self, tag: str, branches: list[Any]) -> bool:
        fields = (as_dict(self.flat(each).get("properties")).get(tag) for each in branches)
        return bool(branches) and all(len(listed_values(as_dict(each))) == 1 for each in fields)

    def _as_parent(self, part: Any, subtype: Schema) -> Schema:
        """A schema that `subtype` extends, less its list of subtypes if that has this one."""
        parent = self.follow(part)
        if any(self.follow(branch) is subtype for branch in _choices(parent)):
            return self.flat({key: parent[key] for key in parent if key not in ("oneOf", "anyOf")})
        return self.flat(part)

    def _merged(self, parts: list[Schema]) -> Schema:
        if len(parts) == 1:
            return parts[0]
        merged: Schema = {}
        fields: dict[str, Any] = {}
        for part in parts:
            self.spend(len(part))
            merged |= part
            for name, field in self._fields(part).items():
                again = name in fields and fields[name] is not field
                fields[name] = {"allOf": [fields[name], field]} if again else field
        if fields:
            merged["properties"] = fields
        merged["required"] = list(dict.fromkeys(name for part in parts for name in _required(part)))
        if merged.get("additionalProperties") is False and "anyOf" in merged:
            del merged["additionalProperties"]
        return merged

    def _fields(self, schema: Schema) -> dict[str, Any]:
        fields = as_dict(schema.get("properties"))
        self.spend(len(fields))
        return fields

    def writable_fields(self, schema: Schema) -> dict[str, tuple[Schema, bool]]:
        """The flat schema of each property that a request may hold, and whether it must."""
        required = set(_required(schema))
        fields = {name: self.flat(field) for name, field in self._fields(schema).items()}
        return {
            name: (field, name in required or field.get("required") is True)
            for name, field in fields.items()
            if field.get("readOnly") is not True
        }


_TYPES = {name: name for name in ("string", "integer", "number", "boolean", "array", "object")}
_TYPES |= {"int": "integer", "long": "integer", "float": "number", "double": "number"}
_TYPES |= {"bool": "boolean", "file": "string"}


def json_type(value: Any) -> str:
    names = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array"}
    return "null" if value is None else names.get(type(value), "object")


def is_secret(schema: Schema) -> bool:
    return schema.get("format") == "password" or schema.get("x-sensitive") is True


def allows_null(schema: Schema) -> bool:
    flagged = schema.get("nullable") is True or schema.get("x-nullable") is True
    return flagged or "null" in as_list(schema.get("type")) or None in as_list(schema.get("enum"))


def _is_null(schema: Schema) -> bool:
    only_value = [schema["const"]] if "const" in schema else schema.get("enum")
    return schema.get("type") in ("null", ["null"]) or only_value == [None]


def _choices(schema: Schema) -> list[Any]:
    """`oneOf` is read as `anyOf`: once they are shortened, two branches may both match."""
    return as_list(schema.get("oneOf")) or as_list(schema.get("anyOf"))


def _required(schema: Schema) -> list[str]:
    return [name for name in as_list(schema.get("required")) if isinstance(name, str)]
