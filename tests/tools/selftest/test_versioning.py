import jsonschema_rs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relayport_tools.manifests.versioning import breaking_changes, compare_tools, version_note

TEXT, WHOLE, NULL = {"type": "string"}, {"type": "integer"}, {"type": "null"}


def record(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def tools(schema, name="orders.search", access="read"):
    return [{"name": name, "access": access, "inputSchema": schema}]


def breaks(old, new):
    return [(change.kind, change.argument) for change in breaking_changes(tools(old), tools(new))]


def tagged(tag):
    return record(["kind"], kind={"const": tag})


WIDE_THEN_NARROW = [
    ({}, TEXT),
    (True, False),
    ({"type": "number"}, WHOLE),
    ({"type": ["string", "null"]}, TEXT),
    ({"anyOf": [TEXT, NULL]}, TEXT),
    ({"oneOf": [TEXT, WHOLE, NULL]}, {"oneOf": [TEXT, WHOLE]}),
    ({"oneOf": [tagged("a"), tagged("b")]}, {"oneOf": [tagged("a")]}),
    ({"anyOf": [TEXT, {"maxLength": 3}]}, {"oneOf": [TEXT, {"maxLength": 3}]}),
    (TEXT, {"enum": ["a"]}),
    ({"enum": ["a", "b"]}, {"const": "a"}),
    ({"enum": [1, True]}, {"enum": [1]}),
    ({"type": "boolean"}, {"const": True}),
    ({"type": "string", "maxLength": 3}, {"enum": ["a", "abc"]}),
    (TEXT, {**TEXT, "minLength": 1}),
    ({**TEXT, "maxLength": 9}, {**TEXT, "maxLength": 8}),
    (TEXT, {**TEXT, "pattern": "^a"}),
    (TEXT, {**TEXT, "format": "date"}),
    (TEXT, {"allOf": [TEXT, {"maxLength": 5}]}),
    (TEXT, {**TEXT, "not": {"const": "x"}}),
    (TEXT, {**TEXT, "if": {"minLength": 2}, "then": {"pattern": "a"}}),
    ({**WHOLE, "maximum": 100}, {**WHOLE, "maximum": 50}),
    ({"minimum": 0}, {"exclusiveMinimum": 0}),
    ({"maximum": 1}, {"maximum": 1, "exclusiveMaximum": True}),
    ({"multipleOf": 0.1}, {"multipleOf": 0.3}),
    ({"type": "array"}, {"type": "array", "maxItems": 3}),
    ({"type": "array"}, {"type": "array", "uniqueItems": True}),
    ({"type": "array"}, {"type": "array", "items": TEXT}),
    ({"type": "array"}, {"type": "array", "contains": TEXT}),
    ({"prefixItems": [TEXT]}, {"prefixItems": [TEXT, WHOLE]}),
    ({"type": "object"}, {"type": "object", "additionalProperties": False}),
    ({"type": "object"}, {"type": "object", "additionalProperties": TEXT}),
    ({"type": "object"}, {"type": "object", "propertyNames": {"maxLength": 3}}),
    ({"type": "object"}, {"type": "object", "minProperties": 1}),
    ({"type": "object"}, {"type": "object", "dependentRequired": {"a": ["b"]}}),
    (record(a=TEXT), record(["a"], a=TEXT)),
]


@pytest.mark.parametrize(("wide", "narrow"), WIDE_THEN_NARROW, ids=str)
def test_narrowing_breaks_and_widening_does_not(wide, narrow):
    def deep(schema):
        lines = {"type": "array", "items": {"$ref": "#/$defs/line"}}
        return {**record(lines=lines), "$defs": {"line": record(x=schema)}}

    assert breaks(record(x=wide), record(x=narrow))
    assert breaks(record(x=narrow), record(x=wide)) == []
    found = breaks(deep(wide), deep(narrow))
    assert found and all(argument.startswith("lines[].x") for _, argument in found)
    assert breaks(deep(narrow), deep(wide)) == []


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"type": ["string", "null"]}, {"anyOf": [NULL, TEXT]}),
        ({"enum": ["a", "b"]}, {"oneOf": [{"const": "b"}, {"const": "a"}]}),
        ({**WHOLE, "minimum": 1}, {**WHOLE, "exclusiveMinimum": 0}),
        ({**WHOLE, "minimum": 1, "maximum": 2}, {"enum": [1, 2]}),
        ({"type": "boolean"}, {"enum": [True, False]}),
        (TEXT, {"$ref": "#/$defs/a~1b"}),
        (TEXT, {"$ref": "#text"}),
        (TEXT, {**TEXT, "description": "Reworded.", "minLength": 0}),
        (record(a=TEXT, b=TEXT), {"allOf": [record(a=TEXT), record(b=TEXT)]}),
    ],
    ids=str,
)
def test_another_spelling_is_no_break(one, other):
    definitions = {"$defs": {"a/b": {**TEXT, "$anchor": "text"}}}
    first, second = record(x=one) | definitions, record(x=other) | definitions
    assert breaks(first, second) == breaks(second, first) == []


def test_arguments_removed_added_and_required():
    old = record(a=TEXT, filter=record(b=TEXT))

    assert breaks(old, record(a=TEXT, filter=record(b=TEXT, c=TEXT), d=TEXT)) == []
    assert breaks(old, record(["d"], filter=record(), d=TEXT)) == [
        ("argument_removed", "a"),
        ("argument_removed", "filter.b"),
        ("argument_required", "d"),
    ]


def test_options_that_overlapped_before_may_gain_an_optional_argument():
    old = record(x={"oneOf": [record(["a"], a=TEXT), record(["b"], b=TEXT)]})
    new = record(x={"oneOf": [record(["a"], a=TEXT, c=TEXT), record(["b"], b=TEXT)]})
    wider = record(x={"oneOf": [record(a=TEXT), record(["b"], b=TEXT)]})

    assert breaks(old, new) == []
    assert breaks(old, wider) == [("argument_narrowed", "x")]


def test_a_definition_reached_by_a_billion_paths_is_reported_fifty_times():
    def diamonds(leaf):
        links = [{"$ref": f"#/$defs/{level + 1}"} for level in range(30)]
        levels = {str(level): record(a=link, b=link) for level, link in enumerate(links)}
        return {**record(x={"$ref": "#/$defs/0"}), "$defs": {**levels, "30": leaf}}

    assert len(breaks(diamonds(TEXT), diamonds(WHOLE))) == 50


def test_recursive_schemas_end():
    def tree(label):
        return record(label=label, children={"type": "array", "items": {"$ref": "#"}})

    assert breaks(tree(TEXT), tree({**TEXT, "maxLength": 3}))[0] == ("argument_narrowed", "label")
    assert breaks(tree({**TEXT, "maxLength": 3}), tree(TEXT)) == []


def test_a_change_behind_a_reference_in_a_rule_is_seen():
    def banning(value):
        return {**record(x={"not": {"$ref": "#/$defs/bad"}}), "$defs": {"bad": {"const": value}}}

    assert breaks(banning(1), banning(2))
    assert not breaks(banning(1), {**banning(1), "title": "Reworded"})


@pytest.mark.parametrize(
    "tangle", [{"allOf": [{"anyOf": [TEXT, WHOLE]} for _ in range(40)]}, {"$ref": "#/$defs/gone"}]
)
def test_what_cannot_be_compared_breaks_only_if_it_changed(tangle):
    assert breaks(record(x=tangle), record(x=tangle)) == []
    assert breaks(record(x=TEXT), record(x=tangle)) == [("argument_narrowed", "")]


def test_tools_removed_renamed_added_and_turned():
    def kinds(new, access="read"):
        changes = compare_tools(tools(record(), access=access), new)
        return [(change.kind, change.breaking) for change in changes]

    assert kinds(tools(record())) == []
    assert kinds([]) == [("tool_removed", True)]
    assert kinds(tools(record(), "orders.find")) == [("tool_renamed", True)]
    assert kinds(tools(record()) + tools(record(), "orders.find")) == [("tool_added", False)]
    assert kinds(tools(record(), access="write")) == [("read_turned_write", True)]
    assert kinds(tools(record()), access="write") == [("tool_changed", False)]


@pytest.mark.parametrize(
    ("old", "new", "raised"),
    [
        ("1.9.0", "1.10.0", True),
        ("v1.0", "1.0.1", True),
        ("1.1.0-rc.9", "1.1.0-rc.10", True),
        ("1.1.0-rc.1", "1.1.0", True),
        (None, "1.0.0", True),
        ("1.0", "1.0.0", False),
        ("1.2.0", "1.1.9", False),
        ("1.0.0+a", "1.0.0+b", False),
        (None, None, False),
    ],
)
def test_a_version_that_was_not_raised_is_noted(old, new, raised):
    before = {"version": old, "tools": tools(record())}

    assert version_note(before, {**before, "version": new}) is None
    assert (version_note(before, {"version": new, "tools": []}) is None) == raised


SCALARS = [None, True, False, -1, 0, 1, 2, 3, 0.5, 1.5, "", "a", "b", "ab", "abc"]
VALUES = [*SCALARS, [], {}, *([v] for v in SCALARS), *([v, v] for v in SCALARS)]
VALUES += [{"p": value} for value in SCALARS]
RULES = [
    *({"type": kind} for kind in ("string", "integer", "number", "array", "object", "boolean")),
    *({rule: n} for rule in ("minimum", "exclusiveMaximum", "multipleOf") for n in (1, 1.5, 2)),
    *({rule: n} for rule in ("minLength", "maxLength", "minItems", "maxItems") for n in (1, 2)),
    *({"enum": values} for values in (["a", 1], ["a", "ab", None], [True, 0], [[1], {"p": 1}])),
    *({"pattern": "a"}, {"uniqueItems": True}, {"required": ["p"]}, {}),
]
SCHEMAS = st.recursive(
    st.sampled_from(RULES),
    lambda inner: st.one_of(
        st.builds(lambda a, b: {**a, **b}, inner, inner),
        st.builds(
            lambda a, b, rule: {rule: [a, b]},
            inner,
            inner,
            st.sampled_from(["anyOf", "allOf", "oneOf"]),
        ),
        st.builds(
            lambda a, rule: {rule: a},
            inner,
            st.sampled_from(["items", "not", "additionalProperties"]),
        ),
        st.builds(lambda a: {"properties": {"p": a}}, inner),
    ),
    max_leaves=4,
)


@settings(max_examples=250)
@given(SCHEMAS, SCHEMAS, st.booleans())
def test_a_change_called_safe_refuses_no_value_that_was_accepted(old, new, keep_the_rest):
    new = {**old, **new} if keep_the_rest else new
    was, now = jsonschema_rs.validator_for(old), jsonschema_rs.validator_for(new)
    lost = [value for value in VALUES if was.is_valid(value) and not now.is_valid(value)]

    assert not lost or breaks(record(x=old), record(x=new))
    assert breaks(record(x=old), record(x=old, added=new)) == []
