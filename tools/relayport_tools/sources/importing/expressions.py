"""Static checks of an admin's JMESPath expressions."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import jmespath
from django.utils.translation import gettext as _
from jmespath.exceptions import JMESPathTypeError
from jmespath.visitor import TreeInterpreter

from relayport_tools.sources.reading.naming import prose

# JMESPath's tree is made of plain dicts.
Node = Any

# Only the first part of these reads the value itself. The others read what that part gives.
_CHAINS = (
    "subexpression",
    "index_expression",
    "projection",
    "value_projection",
    "filter_projection",
    "pipe",
)


def expression_fault(expression: str) -> str:
    try:
        # JMESPath reports an unknown function, or too few arguments, only when it is called.
        for call in _function_calls(jmespath.compile(expression or "@").parsed):
            with suppress(JMESPathTypeError):
                TreeInterpreter().visit(call, {})
    except (ValueError, TypeError, RecursionError) as error:
        cause = prose(str(error).partition("\n")[0], 200).rstrip(":")
        return _("This is not a valid JMESPath expression: %(cause)s") % {"cause": cause}
    return ""


def fields_read(expression: str) -> list[str]:
    """The top-level fields that a valid expression names, except those written as `@.name`."""
    return list(dict.fromkeys(_fields(jmespath.compile(expression or "@").parsed)))


def _children(node: Node) -> list[Node]:
    # The children of a slice are numbers, not nodes.
    return [child for child in node["children"] if isinstance(child, dict)]


def _function_calls(node: Node) -> Iterator[Node]:
    if node["type"] == "function_expression":
        yield node
    for child in _children(node):
        yield from _function_calls(child)


def _fields(node: Node) -> Iterator[str]:
    if node["type"] == "field":
        yield node["value"]
    elif node["type"] != "expref":
        for child in _children(node)[: 1 if node["type"] in _CHAINS else None]:
            yield from _fields(child)
