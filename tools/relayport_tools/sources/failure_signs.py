"""Signs of failure in the body of a reply whose status says that all went well.

The hard part is the success that only looks like a failure: `{"code": 0, "msg": "ok"}`, or a
record whose own status is "error". A weak sign therefore counts only in a bare envelope, which
holds nothing but words about the request.
"""

import re
from collections.abc import Mapping
from enum import Enum, auto
from typing import Any

from relayport_tools.sources.naming import folded
from relayport_tools.sources.parsing import as_dict, as_text

_FLAGS = ("success", "ok", "succeeded", "successful", "issuccess", "issuccessful")
_ERROR_CODES = ("errcode", "errorcode", "errno", "errorno", "retcode", "ret")
_CODES = ("code", "statuscode", "resultcode", "responsecode", "status")
_STATES = ("status", "result", "state", "ack", "returncode", "resultcode")
_WORDS = re.compile(
    r"(err(or)?|ret|return|result|status)?(msg|messages?|description|desc|text)|details?|reason|info"
)
_IDS = ("id", "sid", "uuid", "uid", "guid")
_ERRORS = ("error", "errors", "fault")
_ABOUT_THE_REQUEST = re.compile(
    r"(request|req|trace|log|correlation|debug|error)id|rid|time(stamp)?|ts|path|type|title|jsonrpc"
    r"|(api)?version|warnings?|(response)?meta(data)?|haserrors?|sub(code|msg)|needed|provided|\w*url"
)
_WENT_WELL = re.compile(r"(0+|2\d\d|2000+|10000|ok|success\w*|none|no ?error|false)?", re.I)
_SAYS_SO = re.compile(
    r"\W*(ok|succe\w+|done|berhasil|sukses)\W*|.*(?<!not )(?<!un)successfully.*|[^不未]*成功\W*",
    re.I,
)
_FAILED = re.compile("error|fail(ed|ure)?|nok|ko", re.I)


class Sign(Enum):
    REFUSAL = auto()
    # Something went wrong, and the reply does not say that nothing was done.
    FAILURE = auto()


def sign_of_failure(content: Any, sent: Mapping[str, Any], *, is_write: bool) -> Sign | None:
    """`sent` are the request's fields. One that a write merely gets back is no sign."""
    echoed = {folded(name): value for name, value in sent.items()} if is_write else {}
    fields = {folded(name): value for name, value in as_dict(content).items()}
    is_bare = all(_is_in_envelope(name, value, fields) for name, value in fields.items())
    fields = {name: value for name, value in fields.items() if echoed.get(name, ...) != value}
    words = [value for name, value in fields.items() if _WORDS.fullmatch(name) and value]
    has_errors = any(fields.get(name) not in (None, False, "", 0, "0", [], {}) for name in _ERRORS)
    is_record = any(map(fields.get, _IDS)) and "jsonrpc" not in fields
    flags = [str(fields[name]).lower() for name in _FLAGS if name in fields]

    if "true" in flags or "1" in flags:
        return None
    if "false" in flags or "0" in flags:
        is_explained = bool(words or has_errors)
        if is_record:
            return Sign.FAILURE if is_write and is_explained else None
        return Sign.REFUSAL if is_explained or (is_bare and is_write) else None
    if any(_SAYS_SO.fullmatch(as_text(text)[:300]) for text in words):
        return None
    if codes := _failing(fields, _ERROR_CODES):
        if not is_record and (is_bare or words):
            return Sign.FAILURE if codes[0] == "-1" else Sign.REFUSAL
        return None
    return _weak_sign(fields, has_errors, bool(words), is_write) if is_bare else None


def _weak_sign(
    fields: dict[str, Any], has_errors: bool, has_words: bool, is_write: bool
) -> Sign | None:
    error = as_dict(fields.get("error"))
    if "code" in error and _WENT_WELL.fullmatch(as_text(error["code"])):
        return None
    if has_errors:
        return Sign.FAILURE if "jsonrpc" in fields else Sign.REFUSAL
    states = [name for name in _STATES if _FAILED.fullmatch(as_text(fields.get(name)))]
    if (states or fields.get("status") is False) and (has_words or is_write):
        return Sign.REFUSAL
    numbers = [code for code in _failing(fields, _CODES) if re.fullmatch(r"-?\d+", code)]
    if numbers and has_words and not _failing_status_is_own(fields):
        # Some APIs mean success by 1, and most mean a crash by -1.
        return Sign.FAILURE if numbers[0] in ("1", "-1") else Sign.REFUSAL
    return None


def _failing_status_is_own(fields: dict[str, Any]) -> bool:
    """A small number under `status` is as often a state as an error."""
    return not _failing(fields, _CODES[:-1]) and not re.fullmatch(
        r"[45]\d\d", as_text(fields["status"])
    )


def _failing(fields: dict[str, Any], names: tuple[str, ...]) -> list[str]:
    codes = [as_text(fields.get(name)) for name in names]
    return [code for code in codes if not _WENT_WELL.fullmatch(code)]


def _is_in_envelope(name: str, value: Any, fields: dict[str, Any]) -> bool:
    if value in (None, "", [], {}) or (name == "id" and "jsonrpc" in fields):
        return True
    if name in _ERRORS or _WORDS.fullmatch(name) or _ABOUT_THE_REQUEST.fullmatch(name):
        return True
    return name in (*_FLAGS, *_ERROR_CODES, *_CODES, *_STATES) and not isinstance(
        value, dict | list
    )
