"""The one rule for what is secret, which the audit log, server logs and exports all follow.

A value is secret if it is marked, or if its name or its shape says so. Once known, it is hidden
wherever it comes back, in any of the spellings that programs commonly give it.
"""

import base64
import html
import inspect
import json
import re
import traceback
from collections.abc import Iterable, Iterator, Mapping, Set
from decimal import Decimal
from itertools import islice
from types import FrameType
from typing import Any
from urllib.parse import quote, quote_plus

from pydantic import BaseModel

from relayport_tenants.base.redaction.names import (
    is_fact_name,
    is_identifier_name,
    is_secret_name,
    spelling_of,
)
from relayport_tenants.base.redaction.shapes import Span, card_numbers_in, credentials_in

__all__ = ["DEFAULT_RULE", "HIDDEN", "Rule", "Secrets", "is_secret_name", "spellings_of"]

HIDDEN = "[hidden]"
# A shorter secret also turns up inside other words by chance, so it counts only as a whole word.
DISTINCTIVE_LENGTH = 6
# One this short, such as a card's code, is also an everyday quantity or part of `SO-123`.
COMMONPLACE_LENGTH = 3
# A longer secret is looked for in pieces, since messages get cut short and keys get re-wrapped.
_LONGEST_WHOLE, _PIECE = 32, 16
# Past this many spellings, one pass over the text is quicker than a search for each.
_MANY_SPELLINGS = 200
_SHORTEST_SHAPE = 6
_MOST_FIELDS = 100
# Past our own frames and the logging library's, to the function that logs and its callers.
_FRAMES_TO_THE_TOOL = 12
# Their `text` or `value` is not the tool's marked field of that name.
_INFRASTRUCTURE_PACKAGES = frozenset(
    ("logging", "structlog", "relayport_tenants", "relayport_tools")
)

_WORD_START = re.compile(r"(?<![a-z0-9])|(?<=%[0-9a-f]{2})|(?<=\\[nrt])")
_WORD_END = re.compile(r"(?![a-z0-9])")
_JOINED_BEFORE = re.compile(r"(?<=[a-z0-9]-)|(?<=\d[.,:/])")
_JOINED_AFTER = re.compile(r"-[a-z0-9]|[.,:/]\d")
_GROUPED_DIGITS = re.compile(r"[0-9][0-9 -]{6,30}[0-9]")
# Everyday names, which mean a card's code only beside its number.
_BESIDE_A_CARD = frozenset(("code", "Code", "cid", "CID", "verification"))
_CARD_CODE = re.compile("[0-9]{3,4}")
_NUMBERS = (int, float, Decimal)
_LISTS = (list, tuple, set, frozenset)


class Rule:
    """Which names are secret. A source may correct the rule with names of its own."""

    def __init__(self, sensitive: Iterable[str] = (), not_sensitive: Iterable[str] = ()) -> None:
        self._corrections = dict.fromkeys(map(spelling_of, not_sensitive), False)
        self._corrections |= dict.fromkeys(map(spelling_of, sensitive), True)

    def correction(self, name: str, parent: str = "") -> bool | None:
        """What the source says of a field, which it may name as `holder` or as `card.holder`."""
        if not self._corrections:
            return None
        by_name = self._corrections.get(spelling_of(name))
        return self._corrections.get(spelling_of(parent + name), by_name)

    def is_secret(self, name: str, parent: str = "") -> bool:
        if self._corrections and (given := self.correction(name, parent)) is not None:
            return given
        if parent and name in ("number", "Number", "code", "Code"):
            return is_secret_name(f"{parent.removesuffix('s')}_{name}")
        return is_secret_name(name)

    def is_identifier(self, name: str) -> bool:
        return self.correction(name) is False or is_identifier_name(name)


DEFAULT_RULE = Rule()


class Secrets:
    """The secrets of one call. Show it the data with `add` and `find`, then ask it to hide them."""

    def __init__(self, rule: Rule = DEFAULT_RULE, marked_names: Set[str] = frozenset()) -> None:
        """`marked_names` count in text and in variables, where no schema says what is marked."""
        self.rule = rule
        self._marked_names = marked_names
        self._values: set[str] = set()
        # Replaced and never changed, because other threads read them while they log.
        self._spellings: frozenset[str] = frozenset()
        self._lengths_by_start: dict[str, set[int]] = {}
        self._spelt = 0
        # Numbers that pass for cards, but that stood in a field such as `order_id`.
        self._identifiers: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._values)

    def add(self, value: Any, *, with_facts: bool = True) -> None:
        """Take a value, or everything in a list or object, as secret."""
        if isinstance(value, Mapping):
            for name, item in value.items():
                if with_facts or not is_fact_name(str(name)):
                    self.add(item, with_facts=with_facts)
        elif isinstance(value, _LISTS):
            for item in value:
                self.add(item, with_facts=with_facts)
        elif not _is_blank_or_flag(value):
            self._values.update(_texts_of(value))

    def find(self, value: Any, name: str = "") -> None:
        """Take as secret whatever in this data has the name or the shape of one."""
        if isinstance(value, str):
            if len(value) >= _SHORTEST_SHAPE:
                self._find_in_text(value, name)
        elif isinstance(value, dict):
            for key, item in value.items():
                if self._is_secret_field(value, key, name):
                    self.add(item, with_facts=False)
                else:
                    self.find(item, str(key))
        elif isinstance(value, _LISTS):
            for item in value:
                self.find(item, name)
        elif isinstance(value, int) and 10**12 < value < 10**19:
            self._find_in_text(str(value), name)

    def find_in_error(self, error: BaseException) -> None:
        """Look at the variables of the code that raised it, and of what led to it."""
        pending, seen = [error], set()
        while pending:
            if id(error := pending.pop()) not in seen:
                seen.add(id(error))
                self._find_in_frames(traceback.walk_tb(error.__traceback__))
                pending += filter(None, (error.__cause__, error.__context__))
                pending += error.exceptions if isinstance(error, BaseExceptionGroup) else ()

    def find_in_callers(self) -> None:
        """Look at the variables of the code that is logging a line or reporting progress."""
        self._find_in_frames(
            islice(traceback.walk_stack(inspect.currentframe()), _FRAMES_TO_THE_TOOL)
        )

    def _find_in_frames(self, frames: Iterable[tuple[FrameType, int]]) -> None:
        """A secret that a tool makes or fetches is in no argument, and if the tool fails it is in
        no result either. Only the name of the variable or field that holds it gives it away."""
        for frame, _line in frames:
            module = str(frame.f_globals.get("__name__")).partition(".")[0]
            if module in _INFRASTRUCTURE_PACKAGES or frame.f_locals is frame.f_globals:
                continue
            for variable, value in list(frame.f_locals.items()):
                # `isinstance` would make one of Django's lazy objects load itself.
                fields = vars(value) if issubclass(type(value), BaseModel) else value
                inner = list(islice(fields.items(), _MOST_FIELDS)) if type(fields) is dict else []
                for name, item in [(variable, value), *inner]:
                    is_text = type(name) is str and type(item) in (str, int, bytes)
                    if is_text and self._is_secret_label(name):
                        texts = _texts_of(item)
                        self._values.update(t for t in texts if len(t) >= COMMONPLACE_LENGTH)

    def _is_secret_label(self, name: str) -> bool:
        return name in self._marked_names or self.rule.is_secret(name)

    def _find_in_text(self, text: str, name: str) -> None:
        for start, end in credentials_in(text, self._is_secret_label):
            self.add(text[start:end])
        for start, end in card_numbers_in(text):
            number = text[start:end]
            if number.isdigit() and self.rule.is_identifier(name):
                self._identifiers.add(number)
            elif number not in self._identifiers:
                self.add(number)

    def _is_secret_field(self, fields: Mapping[Any, Any], key: Any, parent: str) -> bool:
        if key in ("value", "Value"):  # As in {"name": "password", "value": "…"}.
            label = next((fields[n] for n in ("name", "key", "Name", "Key") if n in fields), None)
            if isinstance(label, str):
                return self.rule.is_secret(label)
        if key in _BESIDE_A_CARD and _is_card_code(fields, key):
            return self.rule.correction(key, parent) is not False
        return isinstance(key, str) and self.rule.is_secret(key, parent)

    def hide(self, text: str) -> str:
        """`text` without the secrets that are known, nor any that show by their shape."""
        spans = [*self._known_in(text), *credentials_in(text, self._is_secret_label)]
        spans += [(s, e) for s, e in card_numbers_in(text) if text[s:e] not in self._identifiers]
        if not spans:
            return text
        parts, reached = [], -1
        for start, end in sorted(spans):
            if start > reached:
                parts += [text[max(reached, 0) : start], HIDDEN]
            reached = max(reached, end)
        return "".join([*parts, text[reached:]])

    def redact(self, value: Any, *, given: Any = None, name: str = "") -> Any:
        """A copy of JSON data with its secrets hidden, value by value so that it stays JSON.

        `given` is what the caller sent in the same place. A quantity that the caller gave stays,
        even if a card's code happens to be the same number.
        """
        if isinstance(value, dict):
            sent = given if isinstance(given, dict) else {}
            return {
                self._hide_key(key): HIDDEN
                if self._is_secret_field(value, key, name) and not _is_blank_or_flag(item)
                else self.redact(item, given=sent.get(key), name=str(key))
                for key, item in value.items()
            }
        if isinstance(value, _LISTS):
            same = given is value
            return [self.redact(item, given=item if same else None, name=name) for item in value]
        if _is_blank_or_flag(value):
            return value
        text = str(value)
        if value == given and len(text) <= COMMONPLACE_LENGTH:
            return value
        if isinstance(value, _NUMBERS):
            is_known = any(each in self._values for each in _texts_of(value))
            is_long = len(text) >= DISTINCTIVE_LENGTH
            return HIDDEN if is_known or (is_long and self.hide(text) != text) else value
        hidden = self.hide(text)
        return value if hidden == text else hidden

    def _hide_key(self, key: Any) -> Any:
        return self.hide(key) if isinstance(key, str) and len(key) > COMMONPLACE_LENGTH else key

    def _known_in(self, text: str) -> Iterator[Span]:
        if not self._values:
            return
        folded = _folded(text)
        for start, end in self._occurrences(folded):
            if end - start < DISTINCTIVE_LENGTH and not (
                _WORD_START.match(folded, start) and _WORD_END.match(folded, end)
            ):
                continue
            if end - start <= COMMONPLACE_LENGTH and (
                _JOINED_BEFORE.match(folded, start) or _JOINED_AFTER.match(folded, end)
            ):
                continue
            yield start, end

    def _occurrences(self, text: str) -> Iterator[Span]:
        self._spell()
        spellings = self._spellings
        if len(spellings) <= _MANY_SPELLINGS:
            for spelling in spellings:
                start = text.find(spelling)
                while start >= 0:
                    end = start + len(spelling)
                    yield start, end
                    # The pieces of a secret that repeats itself overlap.
                    overlapping = text.rfind(spelling, start + 1, end + len(spelling))
                    start = overlapping if overlapping >= 0 else text.find(spelling, end)
            return
        for start, character in enumerate(text):
            for length in self._lengths_by_start.get(character, ()):
                if (found := text[start : start + length]) in spellings:
                    yield start, start + len(found)

    def _spell(self) -> None:
        if self._spelt == len(self._values):
            return
        values = list(self._values)
        spellings = frozenset(
            piece
            for value in values
            for each in spellings_of(value)
            for piece in _pieces(_folded(each))
        )
        lengths: dict[str, set[int]] = {}
        for spelling in spellings:
            lengths.setdefault(spelling[0], set()).add(len(spelling))
        self._lengths_by_start, self._spellings, self._spelt = lengths, spellings, len(values)


def _is_card_code(fields: Mapping[Any, Any], key: str) -> bool:
    return bool(_CARD_CODE.fullmatch(str(fields[key]))) and any(
        any(card_numbers_in(str(value)))
        for name, value in fields.items()
        if type(value) in (str, int) and not is_identifier_name(str(name))
    )


def _is_blank_or_flag(value: Any) -> bool:
    return (
        value is None or isinstance(value, bool) or (isinstance(value, str) and not value.strip())
    )


def _texts_of(value: Any) -> set[str]:
    """The value as text, and as it reads once it has been through a number or lost its spaces."""
    text = (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()
    texts = {text}
    if isinstance(value, float | Decimal) and "." in text and "e" not in text.lower():
        texts.add(text.rstrip("0").rstrip("."))
    elif _GROUPED_DIGITS.fullmatch(text):
        digits = text.replace(" ", "").replace("-", "")
        groups = [digits[start : start + 4] for start in range(0, len(digits), 4)]
        texts |= {digits, " ".join(groups), "-".join(groups)}
    if text.isdigit() and len(text.lstrip("0")) >= COMMONPLACE_LENGTH:
        texts.add(text.lstrip("0"))
    return texts - {""}


def spellings_of(secret: str) -> set[str]:
    """The ways in which programs commonly write a value when they repeat it."""
    raw = secret.encode(errors="replace")
    spellings = {secret}
    if not (secret.isascii() and secret.isalnum()):
        # Twice, for JSON inside a `repr` and the like.
        for _level in range(2):
            spellings |= {escaped for each in spellings for escaped in _escapes(each)}
        spellings |= {repr(raw)[2:-1], quote(raw), quote(raw, safe=""), quote_plus(raw)}
        spellings |= {html.escape(secret), secret.replace("'", "''"), secret.upper()}
    if len(secret) >= DISTINCTIVE_LENGTH:
        spellings.add(base64.b64encode(raw).decode().rstrip("="))
    return spellings


def _escapes(text: str) -> set[str]:
    as_json = json.dumps(text)[1:-1]
    return {
        as_json,
        as_json.replace("/", "\\/"),
        json.dumps(text, ensure_ascii=False)[1:-1],
        repr(text)[1:-1],
        # As inside a longer text with both kinds of quote, where `repr` escapes the single ones.
        repr(text + '"')[1:-2],
        ascii(text)[1:-1],
    }


def _pieces(spelling: str) -> list[str]:
    if len(spelling) <= _LONGEST_WHOLE:
        return [spelling]
    starts = range(0, len(spelling) - _PIECE, _PIECE)
    return [*(spelling[start : start + _PIECE] for start in starts), spelling[-_PIECE:]]


def _folded(text: str) -> str:
    """In lower case, with every character where it was."""
    return text.replace("İ", "I").lower().replace("ς", "\N{GREEK SMALL LETTER SIGMA}")
