"""Finds the arguments that one input schema accepts and its successor refuses.

A changed rule that cannot be shown to be harmless, such as another `pattern`, counts as narrowing.
So does another default, with which the same call does something else.
"""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Literal

from django.utils.translation import gettext as _

from relayport_tools.manifests.branches import (
    Branch,
    Schema,
    Undecidable,
    branches,
    choices,
    overlapping,
    undeclared,
    with_targets,
)

MAX_STEPS = 200_000
# One shared definition can be reached by exponentially many paths.
MAX_REPORTED = 50

_SIZES = {
    "string": ("minLength", "maxLength"),
    "array": ("minItems", "maxItems"),
    "object": ("minProperties", "maxProperties"),
}
# Keeping or removing these keywords is safe; adding or changing them counts as narrowing. The
# keywords in each group are compared together.
_FIXED_ANYWHERE = [("not",), ("if", "then", "else"), ("$dynamicRef",)]
_FIXED: dict[str, list[tuple[str, ...]]] = {
    "string": [("pattern",), ("format",)],
    "array": [("contains", "minContains", "maxContains"), ("unevaluatedItems",)],
    "object": [("patternProperties",), ("dependentSchemas",), ("dependencies",)],
}


@dataclass(frozen=True)
class Narrowing:
    kind: Literal["argument_removed", "argument_required", "argument_narrowed", "default_changed"]
    detail: str
    steps: tuple[str, ...] = ()

    @property
    def argument(self) -> str:
        """Such as `lines[].sku`; empty for the arguments as a whole."""
        return ".".join(self.steps).replace(".[", "[")


def narrowings(old: Schema, new: Schema) -> list[Narrowing]:
    """The ways in which `new` accepts less than `old`. Both must be valid JSON Schemas."""
    if json.dumps(old, sort_keys=True) == json.dumps(new, sort_keys=True):
        return []
    try:
        return _Comparison(old, new).schemas([old], [new])
    except (Undecidable, RecursionError):
        return [_narrowed(_("changed, and is too complex to compare or has an unresolved $ref"))]


def _narrowed(detail: str) -> Narrowing:
    return Narrowing("argument_narrowed", detail)


def _tightened(keyword: str, value: Any) -> Narrowing:
    facts = {"keyword": keyword, "value": json.dumps(value, ensure_ascii=False)[:80]}
    return _narrowed(_("is narrowed by %(keyword)s: %(value)s") % facts)


def _under(step: str, found: list[Narrowing]) -> list[Narrowing]:
    return [replace(narrowing, steps=(step, *narrowing.steps)) for narrowing in found]


class _Comparison:
    def __init__(
        self, old_root: Schema, new_root: Schema, reverse: "_Comparison | None" = None
    ) -> None:
        self.old_root, self.new_root = old_root, new_root
        self.known: dict[tuple, list[Narrowing]] = {}
        self.steps = 0
        self.reverse: _Comparison = reverse or _Comparison(new_root, old_root, self)

    def schemas(self, old: Sequence[Schema], new: Sequence[Schema]) -> list[Narrowing]:
        olds, news = branches(old, self.old_root), branches(new, self.new_root)
        key = (_identity(olds), _identity(news))
        if key not in self.known:
            # A placeholder, so that a recursive schema does not recurse for ever.
            self.known[key] = []
            if _spelling(old, self.old_root) == _spelling(new, self.new_root):
                return []
            found = [narrowing for branch in olds for narrowing in self.branch(branch, news)]
            found += _changed_default(olds, news)
            if olds and self.has_new_overlap(olds, news):
                found.append(_narrowed(_("has new oneOf options that may overlap")))
            self.known[key] = list(dict.fromkeys(found))[:MAX_REPORTED]
        return self.known[key]

    def has_new_overlap(self, olds: list[Branch], news: list[Branch]) -> bool:
        """`oneOf` refuses a value that two options match, so a wider option can narrow it."""
        before = [
            options
            for key, options in choices(olds[0]).items()
            if all(key in choices(old) for old in olds)
        ]
        after = {key: options for new in news for key, options in choices(new).items()}
        return any(
            not any(self.was_refused(options, pair, earlier) for earlier in before)
            for options in after.values()
            for pair in overlapping(options, self.new_root)
        )

    def was_refused(self, options: list[Schema], pair: tuple[int, int], old: list[Schema]) -> bool:
        """Whether both options lie within the old options in the same places."""
        return pair[1] < len(old) and all(
            narrowing.kind in ("argument_removed", "default_changed")
            for place in pair
            for narrowing in self.reverse.schemas([options[place]], [old[place]])
        )

    def branch(self, old: Branch, news: list[Branch]) -> Iterator[Narrowing]:
        listed = old.values()
        kinds = old.kinds() if listed is None else []
        for value in listed or ():
            yield from self.value(value, old, news)
        lost = [kind for kind in kinds if not any(kind in new.kinds() for new in news)]
        if lost:
            yield _narrowed(_("no longer accepts type %(types)s") % {"types": ", ".join(lost)})
        for kind in (kind for kind in kinds if kind not in lost):
            if kind in ("boolean", "null"):
                for value in (True, False) if kind == "boolean" else (None,):
                    yield from self.value(value, old, news)
            else:
                options = (new for new in news if kind in new.kinds())
                yield from min((list(self.rules(kind, old, new)) for new in options), key=len)

    def value(self, value: Any, old: Branch, news: list[Branch]) -> list[Narrowing]:
        outcomes = []
        for new in (new for new in news if new.accepts(value)):
            found = list(_changed_rules(_FIXED_ANYWHERE, old, new))
            if isinstance(value, dict | list):
                found += self.contents("object" if isinstance(value, dict) else "array", old, new)
            outcomes.append(found)
        facts = {"value": json.dumps(value, ensure_ascii=False)}
        return min(outcomes, key=len, default=[_narrowed(_("no longer accepts %(value)s") % facts)])

    def rules(self, kind: str, old: Branch, new: Branch) -> Iterator[Narrowing]:
        self.steps += 1
        if self.steps > MAX_STEPS:
            raise Undecidable
        if (allowed := new.values()) is not None:
            if not (kind == "integer" and _range_is_listed(old, allowed)):
                yield _tightened("enum", allowed)
        elif kind in _SIZES:
            yield from _sizes(kind, old, new)
        else:
            yield from _numbers(kind, old, new)
        yield from _changed_rules(_FIXED_ANYWHERE + _FIXED.get(kind, []), old, new)
        yield from self.contents(kind, old, new)

    def contents(self, kind: str, old: Branch, new: Branch) -> Iterator[Narrowing]:
        if kind == "object":
            yield from self.properties(old, new)
        elif kind == "array":
            yield from self.items(old, new)

    def properties(self, old: Branch, new: Branch) -> Iterator[Narrowing]:
        declared, required = old.names("properties"), old.names("required")
        for name in declared:
            if kept := new.property(name):
                yield from _under(
                    name, self.schemas(old.property(name), kept + undeclared(new, name))
                )
            else:
                yield Narrowing("argument_removed", _("was removed"), (name,))
        for name in new.names("required"):
            if name not in required:
                yield Narrowing("argument_required", _("is newly required"), (name,))
        # A new optional argument is safe, unless the old schema let callers choose their own names.
        is_root = any(part is self.old_root for part in old.parts)
        has_map = any(isinstance(rest, dict) and rest for rest in undeclared(old))
        if has_map or not (is_root or old.all("properties")):
            for name in (name for name in new.names("properties") if name not in declared):
                yield from _under(name, self.schemas(undeclared(old), new.property(name)))
        if False not in undeclared(new):
            yield from _under("*", self.schemas(undeclared(old), undeclared(new)))
        elif False not in undeclared(old):
            yield _tightened("additionalProperties", False)
        if names := new.all("propertyNames"):
            yield from _under("*", self.schemas([_TEXT, *old.all("propertyNames")], names))
        for name, needed in _dependents(new) - _dependents(old):
            if needed not in required:
                detail = _("is newly required with %(name)s") % {"name": name}
                yield Narrowing("argument_required", detail, (needed,))

    def items(self, old: Branch, new: Branch) -> Iterator[Narrowing]:
        if any(new.all("uniqueItems")) and not any(old.all("uniqueItems")):
            yield _tightened("uniqueItems", True)
        fixed = max((len(_positions(part)[0]) for part in old.parts + new.parts), default=0)
        for index in range(min([fixed + 1, *old.all("maxItems")])):
            step = f"[{index}]" if index < fixed else "[]"
            yield from _under(step, self.schemas(_item(old, index), _item(new, index)))


_TEXT = {"type": "string"}


def _spelling(schemas: Sequence[Schema], root: Schema) -> str:
    return json.dumps(with_targets(list(schemas), root), sort_keys=True)


def _identity(options: list[Branch]) -> tuple:
    return tuple(tuple(map(id, option.parts)) for option in options)


def _changed_default(olds: list[Branch], news: list[Branch]) -> list[Narrowing]:
    before, after = ([each for way in ways for each in way.all("default")] for ways in (olds, news))
    if not before or not after or before[0] == after[0]:
        return []
    old, new = (json.dumps(each[0], ensure_ascii=False)[:80] for each in (before, after))
    detail = _("defaults to %(new)s instead of %(old)s") % {"old": old, "new": new}
    return [Narrowing("default_changed", detail)]


def _dependents(branch: Branch) -> set[tuple[str, str]]:
    rules = (rule for found in branch.all("dependentRequired") for rule in found.items())
    return {(name, needed) for name, names in rules for needed in names}


def _positions(part: Any) -> tuple[list[Schema], Schema]:
    """The schemas of an array's first items, and of the rest."""
    if isinstance(part.get("items"), list):
        return part["items"], part.get("additionalItems", True)
    return part.get("prefixItems", []), part.get("items", True)


def _item(branch: Branch, index: int) -> list[Schema]:
    layouts = map(_positions, branch.parts)
    return [first[index] if index < len(first) else rest for first, rest in layouts]


def _changed_rules(groups: list[Any], old: Branch, new: Branch) -> Iterator[Narrowing]:
    for group in groups:
        before, after = (
            [
                with_targets({key: part[key] for key in group if key in part}, branch.root)
                for part in branch.parts
                if group[0] in part
            ]
            for branch in (old, new)
        )
        yield from (_tightened(group[0], rule[0][group[0]]) for rule in after if rule not in before)


def _sizes(kind: str, old: Branch, new: Branch) -> Iterator[Narrowing]:
    least, most = _SIZES[kind]
    if (size := max(new.all(least), default=0)) > max(old.all(least), default=0):
        yield _tightened(least, size)
    if (size := min(new.all(most), default=math.inf)) < min(old.all(most), default=math.inf):
        yield _tightened(most, size)


def _bound(branch: Branch, end: str, kind: str) -> tuple[float, bool]:
    """The tightest bound and whether it is exclusive; a maximum is negated, so more is tighter."""
    sign = 1 if end == "minimum" else -1
    bounds: list[tuple[float, bool]] = []
    for part in branch.parts:
        exclusive = part.get(f"exclusive{end.title()}", False)
        if end in part:
            bounds.append((sign * part[end], exclusive is True))
        if not isinstance(exclusive, bool):
            bounds.append((sign * exclusive, True))
    if kind == "integer":
        bounds = [(math.floor(at) + 1 if strict else math.ceil(at), False) for at, strict in bounds]
    return max(bounds, default=(-math.inf, False))


def _numbers(kind: str, old: Branch, new: Branch) -> Iterator[Narrowing]:
    for end in ("minimum", "maximum"):
        if _bound(new, end, kind) > _bound(old, end, kind):
            at, exclusive = _bound(new, end, "number")
            keyword = f"exclusive{end.title()}" if exclusive else end
            yield _tightened(keyword, at if end == "minimum" else -at)
    steps = old.all("multipleOf") + ([1] if kind == "integer" else [])
    for step in new.all("multipleOf"):
        if all(Fraction(str(before)) % Fraction(str(step)) for before in steps):
            yield _tightened("multipleOf", step)
    if "int32" in new.all("format") and "int32" not in old.all("format"):
        yield _tightened("format", "int32")


def _range_is_listed(old: Branch, allowed: list[Any]) -> bool:
    low, high = _bound(old, "minimum", "integer")[0], -_bound(old, "maximum", "integer")[0]
    return high - low < len(allowed) and all(n in allowed for n in range(int(low), int(high) + 1))
