import json

import pytest

from relayport_tenants.base.errors import InvalidArguments
from relayport_tools.sources.importing.documents import read_document
from tests.tools.sources.formats.built import body_for, built
from tests.tools.sources.formats.samples import INTEGER, TEXT, array, body, operation, record, ref

MAPPING = {"cat": "#/components/schemas/Cat", "dog": "Dog"}
TAGGED = {"discriminator": {"propertyName": "kind", "mapping": MAPPING}}
PARENT = record(kind=TEXT, name=TEXT, friend=ref("Pet")) | {"required": ["kind"]}
CHILDREN = {
    "Cat": {"allOf": [ref("Base"), record(lives=INTEGER)]},
    "Dog": {"allOf": [ref("Base"), record(tricks=INTEGER)]},
}
CHOICE = {"oneOf": [ref("Cat"), ref("Dog")]}


def apart(cat, dog):
    shared = {"name": TEXT, "friend": ref("Pet")}
    return {
        "Cat": record(lives=INTEGER, **shared, **cat) | {"required": list(cat)},
        "Dog": record(tricks=INTEGER, **shared, **dog) | {"required": list(dog)},
    }


def extending_pet(parent):
    return {"Pet": parent} | json.loads(json.dumps(CHILDREN).replace("Base", "Pet"))


CONSTANTS = apart({"kind": {"const": "cat"}}, {"kind": TEXT | {"enum": ["dog"]}})
FAMILIES = {
    "parent": extending_pet(PARENT | TAGGED),
    "parent that lists its children": extending_pet(PARENT | TAGGED | CHOICE),
    "parent with an enum": extending_pet(
        record(kind={"enum": ["cat", "dog"]}, name=TEXT, friend=ref("Pet"))
        | {"discriminator": {"propertyName": "kind"}}
    ),
    "choice of children": CHILDREN | {"Base": PARENT | TAGGED, "Pet": CHOICE},
    "choice with an undeclared tag": apart({}, {}) | {"Pet": CHOICE | TAGGED},
    "choice with constants": CONSTANTS | {"Pet": CHOICE | TAGGED},
    "constants alone": CONSTANTS | {"Pet": CHOICE},
}
PLACES = {
    "top": (ref("Pet"), lambda pet: pet),
    "nested": (record(pet={"allOf": [ref("Pet")], "nullable": True}), lambda pet: {"pet": pet}),
    "list": (record(pets=array(ref("Pet"))), lambda pet: {"pets": [pet]}),
    "map": (record(by={"additionalProperties": ref("Pet")}), lambda pet: {"by": {"a": pet}}),
}


def posting(schema, schemas):
    return operation("post", schemas=schemas, requestBody=body(schema))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("place", PLACES)
def test_subtypes_fields_are_shown_and_the_tag_is_filled_in_or_asked_for(family, place):
    schema, placed = PLACES[place]
    tool = posting(schema, FAMILIES[family])
    shown = json.dumps(built(tool).input_schema)
    assert all(f'"{word}"' in shown for word in ("lives", "tricks", "kind", "cat", "dog"))

    cat = {"lives": 9, "friend": {"tricks": 1}}
    tagged = {"kind": "cat", "lives": 9, "friend": {"kind": "dog", "tricks": 1}}
    assert body_for(tool, placed(cat)) == placed(tagged)
    assert body_for(tool, placed({"kind": "dog"})) == placed({"kind": "dog"})
    for unclear in ({"name": "Rex"}, {"lives": 9, "tricks": 1}):
        with pytest.raises(InvalidArguments, match=r"kind: .*one of: cat, dog"):
            body_for(tool, placed(unclear))


def test_a_body_that_is_a_list_gets_its_tags():
    tool = posting(array(ref("Pet")), FAMILIES["parent"])
    assert body_for(tool, {"body": [{"lives": 1}]}) == [{"lives": 1, "kind": "cat"}]


def test_a_subtype_on_its_own_has_its_tag_and_not_its_siblings_fields():
    tool = posting(ref("Cat"), FAMILIES["parent"])
    assert "tricks" not in tool.input_schema["properties"]
    assert body_for(tool, {"name": "Tom"}) == {"name": "Tom", "kind": "cat"}


def test_without_a_mapping_the_tag_is_the_schemas_name():
    schemas = extending_pet(PARENT | {"discriminator": "kind"})
    schemas["Lion"] = {"allOf": [ref("Cat"), record(mane=TEXT)]}
    parameters = [{"name": "pet", "in": "body", "schema": ref("Pet")}]
    document = {"swagger": "2.0", "paths": {"/pets": {"post": {"parameters": parameters}}}}
    text = json.dumps(document | {"definitions": schemas})
    (tool,) = read_document(text.replace("components/schemas", "definitions").encode()).operations
    assert "Dog (with tricks)" in tool.input_schema["properties"]["kind"]["description"]
    assert body_for(tool, {"mane": "long"})["kind"] == "Lion"
    with pytest.raises(InvalidArguments, match="Pet, Cat, Dog, Lion"):
        body_for(tool, {"lives": 9})


def test_the_default_subtype_needs_no_tag():
    tagged = {"discriminator": TAGGED["discriminator"] | {"defaultMapping": "Dog"}}
    tool = posting(ref("Pet"), apart({}, {}) | {"Pet": CHOICE | tagged})
    assert body_for(tool, {"name": "Rex"}) == {"name": "Rex"}
    assert body_for(tool, {"lives": 9}) == {"lives": 9, "kind": "cat"}


def test_a_tag_that_the_connection_fixes_is_not_asked_for():
    tool = built(posting(ref("Pet"), FAMILIES["parent"]), fixed=["kind"])
    assert tool.validate({"name": "Rex"}) == {"name": "Rex"}


def test_an_mcp_tools_tags_are_filled_in():
    schema = record(pet=ref("Pet")) | {"$defs": FAMILIES["choice with constants"]}
    listing = json.dumps({"tools": [{"name": "adopt", "inputSchema": schema}]})
    (tool,) = read_document(listing.replace("components/schemas", "$defs").encode()).operations
    assert built(tool).validate({"pet": {"lives": 9}}) == {"pet": {"lives": 9, "kind": "cat"}}
