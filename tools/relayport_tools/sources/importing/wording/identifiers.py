"""Strips the noise that code generators add to operation ids, tags and paths."""

import re

from relayport_tools.sources.reading.naming import words

PLACEHOLDERS = re.compile(r"\{([^{}]*)\}")
_NOISE = re.compile(r"api|apis|rest|json|odata|wp|controller|v?[0-9]+|(alpha|beta)[0-9]*")
_ADDED_TO_IDS = re.compile(
    r"""
      Using(GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS)$  # Springfox
    | (^|[-_.])(?=[a-f]*\d)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$
    | (^|[-_.])(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{6,}$  # a hash
    | ^.*[a-z0-9]Service(V\d+)?[_.](?=[A-Z])  # gRPC
    | ^.*[\\.][Cc]ontrollers?[\\.]  # a namespace
    | (?<=[a-z])_[a-z0-9]+__\w+__(get|post|put|patch|delete)$  # FastAPI, where we have no path
    | ^(?i:api[-_.]?v\d+|api(?=[_.](?!key|token))|v\d+(?=[-_.]))
    """,
    re.VERBOSE,
)
# A suffix that generators add to make ids unique, as in `findAll_1`.
COUNTER = re.compile(r"(?<=[A-Za-z])_\d{1,2}$")
_ASYNC = re.compile(r"(?<=[a-z])(Async|_async)$")
_ADDED_TO_TAGS = re.compile(
    r"""
      (?<=[a-z0-9])(Service|Resource|ViewSet)(V\d+)?$
    | -(resource|(entity|search|property-reference)-controller)$
    | ^(?i:default|endpoints)$
    """,
    re.VERBOSE,
)


def subject(text: str) -> list[str]:
    """The words of a tag or a part of a path, less versions and the like."""
    found = words(text)
    return [
        word
        for word, following in zip(found, [*found[1:], ""], strict=False)
        if not _NOISE.fullmatch(word) or (word == "api" and following.startswith(("key", "token")))
    ]


def tag_subject(tag: str) -> list[str]:
    return subject(_ADDED_TO_TAGS.sub("", tag))


def id_words(operation_id: str, path: str = "") -> list[str]:
    text = _ADDED_TO_IDS.sub("", COUNTER.sub("", operation_id))
    if "async" not in path.lower():
        text = _ASYNC.sub("", text)
    return [word for word in words(text) if word != "controller"]
