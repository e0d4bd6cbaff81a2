"""A job's arguments and result for anyone but its caller: with no secret, and cut short."""

from typing import Any, NamedTuple

from django.core.exceptions import ImproperlyConfigured
from django.utils.translation import gettext as _

from relayport_tenants.base.encoding import decode, encode
from relayport_tenants.secrets import ENCRYPTED_PREFIX, decrypt
from relayport_tools.authoring.definitions import Tool
from relayport_tools.authoring.schemas import without_sensitive
from relayport_tools.catalogue import registry
from relayport_tools.jobs.models import Job
from relayport_tools.pipeline.audit_entries import arguments_for_log
from relayport_tools.pipeline.sensitive import from_storage, hiding_secrets, secrets_of

MAX_CHARACTERS = 20_000


class Shown(NamedTuple):
    text: str = ""
    # Why it is cut or missing.
    note: str = ""
    # The whole value, where there is one to give.
    value: Any = None


class StaffCopy(NamedTuple):
    arguments: Shown
    result: Shown


def staff_copy(job: Job) -> StaffCopy:
    if not job.arguments:
        return StaffCopy(*[Shown(note=_("Erased"))] * 2)
    hidden = Shown(note=_("It may hold a secret, so only the caller can read it."))
    found = registry.find(job.tool)
    tool = found.job.tool if found and found.job else found
    try:
        arguments = decode(decrypt(job.arguments))
    except ImproperlyConfigured:
        return StaffCopy(hidden, hidden)
    with hiding_secrets(tool, arguments):
        # The result comes first, because it may show that one of the arguments is a secret.
        result = _result(job, tool, arguments)
        logged = arguments_for_log(tool, arguments)
    return StaffCopy(_cut(decode(logged)) if logged else hidden, result or hidden)


def _result(job: Job, tool: Tool | None, arguments: dict[str, Any]) -> Shown | None:
    """None if it holds a secret that cannot be picked out."""
    stored = job.pages.filter(number=0).first()
    if stored is None:
        return Shown()
    is_whole = not job.pages.filter(number=1).exists()
    holds_secret = stored.result_json.startswith(ENCRYPTED_PREFIX)
    # One page may repeat a secret that only another page, or the tool's schema, marks.
    if holds_secret and not (tool and is_whole):
        return None
    result = decode(from_storage(stored.result_json))
    if not is_whole and result.keys() == {"json_part"}:
        return Shown(result["json_part"][:MAX_CHARACTERS], _cut_note())
    secrets, kept = secrets_of(tool, arguments, result), result
    if tool and tool.has_sensitive_results:
        kept = without_sensitive(kept, tool.output_schema or {})
    kept = secrets.redact(kept)
    return None if holds_secret and kept == result else _cut(kept, is_whole=is_whole)


def _cut(value: Any, *, is_whole: bool = True) -> Shown:
    text = encode(value, indent=True).decode()
    note = "" if is_whole and len(text) <= MAX_CHARACTERS else _cut_note()
    return Shown(text[:MAX_CHARACTERS], note, value if is_whole else None)


def _cut_note() -> str:
    return _("This is only the start. The rest is too long to show here.")
