"""Applies the rule for secrets to a call: to what it logs, and to the answers that are stored."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any

from django.utils.translation import gettext as _

from relayport_tenants.base.encoding import decode
from relayport_tenants.base.redaction.logs import Redactor, current_redactor
from relayport_tenants.base.redaction.rule import DEFAULT_RULE, Secrets
from relayport_tenants.secrets import ENCRYPTED_PREFIX, decrypt, encrypt
from relayport_tools.authoring.definitions import Tool
from relayport_tools.authoring.schemas import SENSITIVE_KEYWORD, alternatives, has_sensitive_fields


class _CallRedactor(Redactor):
    def __init__(self, tool: Tool | None, arguments: dict[str, Any]) -> None:
        super().__init__(
            lambda: _secrets_in_arguments(tool, arguments),
            expects_more=bool(tool and tool.has_sensitive_results),
        )
        self.tool, self.arguments = tool, arguments
        self.has_decrypted = False


def hiding_secrets(tool: Tool | None, arguments: dict[str, Any]) -> AbstractContextManager[None]:
    """Inside it, nothing that is logged holds a secret of this call. `arguments` are as sent."""
    return _CallRedactor(tool, arguments)


def secrets_of(tool: Tool | None, arguments: dict[str, Any], result: Any = None) -> Secrets:
    """Inside `hiding_secrets`, what a result shows to be secret is remembered until the end."""
    redactor = current_redactor.get()
    if (
        isinstance(redactor, _CallRedactor)
        and redactor.tool is tool
        and redactor.arguments is arguments
    ):
        secrets = redactor.secrets
    else:
        secrets = _secrets_in_arguments(tool, arguments)
    if result is not None:
        if tool and tool.has_sensitive_results:
            secrets.add(list(_marked(result, [tool.output_schema])))
        secrets.find(result)
    return secrets


def note_secrets_in_result(result: dict[str, Any]) -> None:
    """For a result that is about to be cut short, and so lose the fields that show its secrets."""
    if isinstance(redactor := current_redactor.get(), _CallRedactor):
        secrets_of(redactor.tool, redactor.arguments, result)


def note_secrets_in_error(error: BaseException) -> None:
    """For an exception that is about to be put into other words, and so lose its frames."""
    if redactor := current_redactor.get():
        redactor.secrets.find_in_error(error)


def _secrets_in_arguments(tool: Tool | None, arguments: dict[str, Any]) -> Secrets:
    secrets = Secrets(tool.secret_rule if tool else DEFAULT_RULE, _marked_names(tool))
    arguments = tool.unpacked(arguments) if tool else arguments
    if tool and tool.has_sensitive_arguments:
        secrets.add(list(_marked(arguments, [tool.input_schema])))
    secrets.find(arguments)
    return secrets


@lru_cache(maxsize=1024)
def _marked_names(tool: Tool | None) -> frozenset[str]:
    if tool is None or not tool.has_sensitive_results:
        return frozenset()
    return frozenset(_names_marked_in(tool.output_schema))


def _names_marked_in(schema: Any) -> Iterator[str]:
    for branch in alternatives(schema):
        yield from _names_marked_in(branch.get("items"))
        for name, field in branch.get("properties", {}).items():
            if any(each.get(SENSITIVE_KEYWORD) is True for each in alternatives(field)):
                yield name
            yield from _names_marked_in(field)


def _marked(value: Any, schemas: list[Any]) -> Iterator[Any]:
    """The parts of `value` that any of the schemas marks."""
    branches = [branch for schema in schemas for branch in alternatives(schema)]
    if any(branch.get(SENSITIVE_KEYWORD) is True for branch in branches):
        yield value
    elif isinstance(value, dict):
        for name, item in value.items():
            fields = [
                branch.get("properties", {}).get(name, branch.get("additionalProperties"))
                for branch in branches
            ]
            fields += [f for b in branches for f in b.get("patternProperties", {}).values()]
            if has_sensitive_fields(fields):
                yield from _marked(item, fields)
    elif isinstance(value, list):
        items = [branch.get("items") for branch in branches]
        for index, item in enumerate(value):
            placed = [s for b in branches for s in b.get("prefixItems", [])[index : index + 1]]
            yield from _marked(item, items + placed)


def for_storage(text: str, tool: Tool | None, arguments: dict[str, Any]) -> str:
    """A reply's JSON body or an error's message: encrypted if it holds a secret, else as it is."""
    return encrypted(text) if holds_secret(text, tool, arguments) else text


def encrypted(text: str) -> str:
    return ENCRYPTED_PREFIX + encrypt(text)


def holds_secret(text: str, tool: Tool | None, arguments: dict[str, Any]) -> bool:
    if text.startswith(ENCRYPTED_PREFIX):  # Stored as it is, it would be taken for ciphertext.
        return True
    try:
        content = decode(text) if text.startswith("{") else text
    except ValueError:
        content = text
    secrets = secrets_of(tool, arguments, content)
    return bool(secrets) and secrets.redact(content) != content


def from_storage(stored: str) -> str:
    """The text that `for_storage` was given."""
    if not stored.startswith(ENCRYPTED_PREFIX):
        return stored
    if isinstance(redactor := current_redactor.get(), _CallRedactor):
        redactor.has_decrypted = True
    return decrypt(stored.removeprefix(ENCRYPTED_PREFIX))


def has_read_a_secret_answer() -> bool:
    """Whether the running call has been given an answer that was stored encrypted."""
    redactor = current_redactor.get()
    return isinstance(redactor, _CallRedactor) and redactor.has_decrypted


def for_staff(stored: str) -> str:
    """A stored error message, for anyone but the caller."""
    if stored.startswith(ENCRYPTED_PREFIX):
        return _("This message holds a secret. The audit log has it without the secret.")
    return stored


def stored_like(stored: str, text: str) -> str:
    """`text`, to take the place of `stored`: encrypted if that was."""
    return encrypted(text) if stored.startswith(ENCRYPTED_PREFIX) else text
