"""Inheritance among a document's named schemas, and the discriminator (tag) that selects one."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from relayport_tools.sources.operations import Schema
from relayport_tools.sources.reading.parsing import as_dict, as_list, as_text

# In a flat schema: the name that the document gives it.
NAME = "$name"
MAX_SUBTYPES = 100  # a parent with more is read as a plain object that takes further fields


@dataclass(frozen=True)
class Subtype:
    schema: Schema
    values: list[Any]  # of the tag
    is_stated: bool = True  # False if the value is only the schema's name


@dataclass(frozen=True)
class Family:
    """The subtypes that one value may have, and the discriminator field that tells them apart."""

    tag: str
    subtypes: list[Subtype]
    default: str = ""  # the name of the subtype that needs no tag


class Hierarchy:
    def __init__(self, document: Any) -> None:
        top = as_dict(document)
        holders = top.get("definitions"), top.get("$defs")
        self.schemas: dict[str, Any] = {
            name: node
            for holder in (*holders, as_dict(top.get("components")).get("schemas"))
            for name, node in as_dict(holder).items()
            if isinstance(node, dict)
        }
        self.names = {id(node): name for name, node in self.schemas.items()}
        self._children: dict[str, list[str]] = {}
        for name, node in self.schemas.items():
            for part in as_list(node.get("allOf")):
                if parent := _name_in(as_dict(part).get("$ref")):
                    self._children.setdefault(parent, []).append(name)

    def subtypes(self, schema: Schema) -> list[Any]:
        """What extends a schema with a discriminator, however indirectly, or is mapped by it."""
        own = self.names.get(id(schema)) or as_text(schema.get(NAME))
        # A subtype inherits its parent's mapping, which names its siblings too.
        is_root = "allOf" not in self.schemas.get(own, {})
        found = dict.fromkeys([own, *(mapping_of(schema).values() if is_root else ())])
        waiting = list(found)
        for name in waiting:
            children = [child for child in self._children.get(name, ()) if child not in found]
            found |= dict.fromkeys(children)
            waiting += children
        return [self.schemas[name] for name in found if name != own and name in self.schemas]

    def subtype(self, schema: Schema, tag: Schema, mapping: dict[str, str]) -> Subtype:
        """`schema` with the values that select it. `tag` is the flat schema of its tag."""
        name = as_text(schema.get(NAME))
        node = self.schemas.get(name, {})
        allowed = listed_values(tag)
        mapped = [value for value, target in mapping.items() if target == name]
        # A mapping's keys are text, even where the tag is a number.
        mapped = [next((each for each in allowed if str(each) == key), key) for key in mapped]
        noted = as_text(node.get("x-discriminator-value") or node.get("x-ms-discriminator-value"))
        alike = [each for each in allowed if str(each).lower() == name.lower()]
        if values := mapped or ([noted] if noted else alike or allowed):
            return Subtype(schema, values)
        return Subtype(schema, [name] if name else [], is_stated=False)


def tag_of(schema: Schema) -> str:
    declared = schema.get("discriminator")  # OpenAPI 2.0 gives only the name
    return as_text(as_dict(declared).get("propertyName", declared))


def mapping_of(schema: Schema) -> dict[str, str]:
    mapping = as_dict(as_dict(schema.get("discriminator")).get("mapping"))
    return {value: name for value, target in mapping.items() if (name := _name_in(target))}


def default_of(schema: Schema) -> str:
    return _name_in(as_dict(schema.get("discriminator")).get("defaultMapping"))


def listed_values(schema: Schema) -> list[Any]:
    values = [schema["const"]] if "const" in schema else as_list(schema.get("enum"))
    return [value for value in values if isinstance(value, str | int)]


def tag_schema(family: Family) -> Schema:
    """The schema of the discriminator field.

    All subtypes' fields are merged into one object, so its description says which go with which
    value.
    """
    fields = [as_dict(each.schema.get("properties")) for each in family.subtypes]
    common = set(fields[0]).intersection(*fields) | {family.tag}
    choices = []
    for subtype, names in zip(family.subtypes, fields, strict=True):
        own = ", ".join([name for name in names if name not in common][:4])
        if subtype.values:
            choices.append(
                " or ".join(map(str, subtype.values)) + (f" (with {own})" if own else "")
            )
    values = list(dict.fromkeys(value for each in family.subtypes for value in each.values))
    schema: Schema = {"description": f"One of: {'; '.join(choices)}."} if choices else {}
    # Generators often leave out a mapping that the server has, so a bare name is not enforced.
    if values and not family.default and all(each.is_stated for each in family.subtypes):
        return schema | {"enum": values}
    return schema | {"type": "string"}


def _name_in(reference: Any) -> str:
    return unquote(as_text(reference).rpartition("/")[2])
