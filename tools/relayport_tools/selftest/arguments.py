"""Makes up arguments from a tool's input schema: valid ones, invalid ones and altered ones."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from relayport_tools.selftest.catalogue import PublishedTool
from relayport_tools.selftest.wire import as_list, as_object

NO_SUCH_RECORD = "selftest-no-such-record"
_FREE_TEXT = re.compile(r"reason|note|comment|message|description|memo|remark|text|title", re.I)

Arguments = dict[str, Any]


def leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any, dict[str, Any]]]:
    """Every scalar in a result, with its key and the object that holds it."""
    pending: list[tuple[str, Any, dict[str, Any]]] = [(key, value, {})]
    while pending:
        key, value, holder = pending.pop()
        if isinstance(value, dict):
            pending += [(name, item, value) for name, item in reversed(value.items())]
        elif isinstance(value, list):
            pending += [(key, item, holder) for item in reversed(value)]
        else:
            yield key, value, holder


def required(tool: PublishedTool) -> list[str]:
    return [str(name) for name in as_list(tool.input_schema.get("required"))]


def valid(tool: PublishedTool, seen: Mapping[str, Any]) -> Arguments | None:
    """The required arguments only, preferring values `seen` under the same name in results."""
    arguments: Arguments = {}
    for name in required(tool):
        guesses = [seen[name]] if name in seen else []
        guesses += _guesses(tool.properties.get(name))
        arguments[name] = next((guess for guess in guesses if _fits(tool, name, guess)), None)
    return arguments if tool.accepts(arguments) else None


def invalid_samples(tool: PublishedTool) -> Iterator[tuple[str, Arguments]]:
    """Arguments that no lenient connector could convert into valid ones."""
    if required(tool) and tool.input_validator:
        yield "missing", {}
    if (base := valid(tool, {})) is not None:
        for name in tool.properties:
            wrong = {**base, name: {"selftest": ["wrong type"]}}
            if not tool.accepts(wrong):
                yield "wrong type", wrong
                return


def altered(tool: PublishedTool, sample: Arguments) -> Arguments | None:
    """The sample with one valid change, which a connector that ignores keys will carry out.

    To do the least harm, free text is changed first, then a number, and last anything that may name
    another record.
    """

    def risk(name: str) -> int:
        if _FREE_TEXT.search(name):
            return 0
        is_quantity = isinstance(sample.get(name), int | float) and not name.lower().endswith("id")
        return 1 if is_quantity else 2

    optional_text = [name for name in tool.properties if _FREE_TEXT.search(name)]
    for name in sorted(dict.fromkeys([*sample, *optional_text]), key=risk):
        for value in [*_neighbours(sample.get(name)), *_guesses(tool.properties.get(name))]:
            changed = {**sample, name: value}
            if changed != sample and tool.accepts(changed):
                return changed
    return None


def _neighbours(value: Any) -> list[Any]:
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int | float):
        return [value + 1, value - 1]
    return [f"{value}-selftest"] if isinstance(value, str) else []


def _guesses(schema: Any) -> list[Any]:
    rules = as_object(schema)
    now = datetime.now(UTC)
    by_format = {
        "date": now.date().isoformat(),
        "date-time": now.isoformat(timespec="seconds"),
        "uuid": "00000000-0000-4000-8000-000000000000",
        "email": "selftest@example.invalid",
    }
    return [
        *as_list(rules.get("examples")),
        *as_list(rules.get("enum"))[:2],
        *(rules[key] for key in ("const", "default", "minimum") if key in rules),
        *(value for name, value in by_format.items() if rules.get("format") == name),
        *(guess for option in as_list(rules.get("anyOf"))[:1] for guess in _guesses(option)),
        *(NO_SUCH_RECORD, "none", 1, False, [], {}),
    ]


def _fits(tool: PublishedTool, name: str, value: Any) -> bool:
    errors = tool.input_validator.iter_errors({name: value}) if tool.input_validator else ()
    return all(error.instance_path[:1] != [name] for error in errors)
