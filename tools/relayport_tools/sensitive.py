"""Applies the rule for secrets to a call: to what it logs, and to the answers that are stored."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

from relayport_tenants.encoding import decode
from relayport_tenants.log_redaction import Watch, current_watch
from relayport_tenants.redaction import Secrets
from relayport_tenants.secrets import ENCRYPTED_PREFIX, decrypt, encrypt
from relayport_tools.definitions import Tool
from relayport_tools.schemas import SENSITIVE_KEYWORD, alternatives, has_sensitive_fields


class _CallWatch(Watch):
    def __init__(self, tool: Tool | None, arguments: dict[str, Any]) -> None:
        super().__init__(
            lambda: _secrets_in_arguments(tool, arguments),
            expects_more=bool(tool and tool.has_sensitive_results),
        )
        self.tool, self.arguments = tool, arguments


def hiding_secrets(tool: Tool | None, arguments: dict[str, Any]) -> AbstractContextManager[None]:
    """Inside it, nothing that is logged holds a secret of this call. `arguments` are as sent."""
    return _CallWatch(tool, arguments)


def secrets_of(tool: Tool | None, arguments: dict[str, Any], result: Any = None) -> Secrets:
    """Inside `hiding_secrets`, what a result shows to be secret is remembered until the end."""
    watch = current_watch.get()
    if isinstance(watch, _CallWatch) and watch.tool is tool and watch.arguments is arguments:
        secrets = watch.secrets
    else:
        secrets = _secrets_in_arguments(tool, arguments)
    if result is not None:
        if tool and tool.has_sensitive_results:
            secrets.add(list(_marked(result, [tool.output_schema])))
        secrets.find(result)
    return secrets


def _secrets_in_arguments(tool: Tool | None, arguments: dict[str, Any]) -> Secrets:
    secrets = Secrets()
    if tool and tool.has_sensitive_arguments:
        secrets.add(list(_marked(arguments, [tool.input_schema])))
    secrets.find(arguments)
    return secrets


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
    if text.startswith(ENCRYPTED_PREFIX) or _holds_secret(text, tool, arguments):
        return ENCRYPTED_PREFIX + encrypt(text)
    return text


def _holds_secret(text: str, tool: Tool | None, arguments: dict[str, Any]) -> bool:
    try:
        content = decode(text) if text.startswith("{") else text
    except ValueError:
        content = text
    secrets = secrets_of(tool, arguments, content)
    return bool(secrets) and secrets.redact(content) != content


def from_storage(stored: str) -> str:
    """The text that `for_storage` was given."""
    if stored.startswith(ENCRYPTED_PREFIX):
        return decrypt(stored.removeprefix(ENCRYPTED_PREFIX))
    return stored


def stored_like(stored: str, text: str) -> str:
    """`text`, to take the place of `stored`: encrypted if that was."""
    return ENCRYPTED_PREFIX + encrypt(text) if stored.startswith(ENCRYPTED_PREFIX) else text
