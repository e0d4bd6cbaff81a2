"""Reads a saved manifest, checking only what a comparison relies on."""

import json
import math
from collections import Counter
from pathlib import Path
from typing import Any

from django.utils.translation import gettext as _

from relayport_tools.manifests.schemas import compile_schema, describe

MAX_FILE_MB = 20

_COMPARABLE = {
    "type": "object",
    "required": ["tools"],
    "properties": {
        "tools": {
            "type": "array",
            "items": {
                "type": "object",
                "required": ["name", "access", "inputSchema"],
                "properties": {
                    "name": {"type": "string"},
                    "access": {"enum": ["read", "write"]},
                    "inputSchema": {"type": "object"},
                },
            },
        }
    },
}


class UnreadableManifest(Exception):
    pass


def read_manifest(path: Path) -> dict[str, Any]:
    try:
        manifest = _load(path)
        _check(manifest)
    except OSError as error:
        raise UnreadableManifest(f"{path}: {error.strerror}") from error
    except ValueError as error:
        raise UnreadableManifest(f"{path}: {str(error)[:300]}") from error
    return manifest


def _load(path: Path) -> Any:
    with path.open("rb") as file:
        content = file.read(MAX_FILE_MB * 2**20 + 1)
    if len(content) > MAX_FILE_MB * 2**20:
        raise ValueError(_("the file is larger than %(limit)s MB") % {"limit": MAX_FILE_MB})
    try:
        manifest = json.loads(content, parse_constant=_finite, parse_float=_finite)
        # Refuse lone surrogates, which cannot be printed.
        json.dumps(manifest, ensure_ascii=False).encode()
        return manifest
    except (ValueError, RecursionError) as error:
        raise ValueError(_("not readable as JSON (%(reason)s)") % {"reason": error}) from error


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


def _check(manifest: Any) -> None:
    try:
        compile_schema(_COMPARABLE).validate(manifest)
    except ValueError as error:
        raise ValueError(_("not a manifest: %(reason)s") % {"reason": describe(error)}) from error
    for name, count in Counter(tool["name"] for tool in manifest["tools"]).items():
        if count > 1:
            raise ValueError(_("%(tool)s is listed more than once") % {"tool": name})
    for tool in manifest["tools"]:
        try:
            compile_schema(tool["inputSchema"])
        except ValueError as error:
            facts = {"tool": tool["name"], "reason": describe(error)}
            raise ValueError(
                _("%(tool)s has an invalid inputSchema: %(reason)s") % facts
            ) from error
