"""Find the statements in a tool's SQL that would end its transaction or change its role.

Tenant scope lasts for one transaction, so whatever followed a real COMMIT or ROLLBACK would run
as the owner, and a retry would repeat whatever went before it. They become savepoints instead.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from relayport_tenants.isolation.context import OutOfScope

SUBSTITUTE_SAVEPOINT = "relayport_own"

_CONTROL_WORDS = "begin|start|commit|end|rollback|abort|prepare|savepoint|release|set|reset"
_MAY_CONTROL = re.compile(rf"\s*(?:--|/\*|(?:{_CONTROL_WORDS})\b)", re.I)
_TOKEN = re.compile(
    r"""
    (?P<comment>--[^\n\r]*) | (?P<block>/\*) | (?P<end>;)
    | [eE]'(?:[^'\\]|\\.|'')*+' | '[^']*' | "[^"]*"
    | (?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag) | \w[\w$]*
    """,
    re.X | re.S,
)
_COMMENT_EDGE = re.compile(r"/\*|\*/")

_WORK = r"(?: work| transaction)?"
_BEGIN = re.compile(rf"begin{_WORK}|start transaction")
_COMMIT = re.compile(rf"(?:commit|end){_WORK}")
_ROLLBACK = re.compile(rf"(?:rollback|abort){_WORK}")
_SAVEPOINT = re.compile(rf"(savepoint|release|rollback{_WORK} to)(?: savepoint)? (.+)")
_REFUSED = re.compile(
    r"(?:begin|start|commit|end|rollback|abort|prepare transaction)\b"
    r"|(?:set|reset)(?: local| session)? (?:role|all|(?:session )?authorization)\b"
)

Step = tuple[Literal["savepoint", "release", "rollback"], str]


@dataclass
class Script:
    """SQL with BEGIN, COMMIT and ROLLBACK rewritten, and what it does to savepoints."""

    sql: str
    steps: list[Step] = field(default_factory=list)
    has_other_statements: bool = False
    # It has a BEGIN that it does not end.
    is_left_open: bool = False


def read_script(sql: str) -> Script | None:
    """None for the usual case: one statement that has nothing to do with transactions."""
    if ";" not in sql and not _MAY_CONTROL.match(sql):
        return None
    script, parts = Script(sql), []
    for text, words in _statements(sql):
        if begins := _BEGIN.fullmatch(words) or _COMMIT.fullmatch(words):
            # After either, a ROLLBACK goes back to here and no further.
            text, script.is_left_open = f"SAVEPOINT {SUBSTITUTE_SAVEPOINT}", begins.re is _BEGIN
            script.steps.append(("savepoint", SUBSTITUTE_SAVEPOINT))
        elif _ROLLBACK.fullmatch(words):
            text, script.is_left_open = f"ROLLBACK TO {SUBSTITUTE_SAVEPOINT}", False
            script.steps.append(("rollback", SUBSTITUTE_SAVEPOINT))
        elif step := _SAVEPOINT.fullmatch(words):
            script.steps.append((step[1].split()[0], step[2].strip('"')))  # type: ignore[arg-type]
        elif _REFUSED.match(words):
            raise OutOfScope(
                "Code in tenant scope cannot change its role or how its transaction works. "
                "Use transaction.atomic(), or call.across_tenants(reason)."
            )
        elif words:
            script.has_other_statements = True
        parts.append(text)
    script.sql = ";".join(parts)
    return script


def _statements(sql: str) -> Iterator[tuple[str, str]]:
    """Each statement's text, and its first few words in lower case."""
    start = position = 0
    words: list[str] = []
    while token := _TOKEN.search(sql, position):
        position = token.end()
        if token["block"]:
            position = _end_of_comment(sql, position)
        elif token["end"]:
            yield sql[start : token.start()], " ".join(words)
            start, words = position, []
        elif not token["comment"] and len(words) < 6:
            words.append(token[0][:64].lower())
    yield sql[start:], " ".join(words)


def _end_of_comment(sql: str, position: int) -> int:
    depth = 1  # Postgres lets block comments nest.
    for edge in _COMMENT_EDGE.finditer(sql, position):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    return len(sql)
