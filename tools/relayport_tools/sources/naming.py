"""Names and wording for tools and their arguments."""

import hashlib
import html
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from relayport_tools.sources.operations import HttpBinding, Operation, Parameter
from relayport_tools.sources.parsing import as_text

# A little under the contract's 24 and 40, so that a later "_v2" still fits in 64 characters.
MAX_DOMAIN, MAX_ACTION = 23, 37
MAX_ARGUMENT = 64

_STANDARD_DOMAINS = {
    "orders": "order sales_order",
    "inventory": "inventory stock warehouse",
    "products": "product",
    "customers": "customer",
    "purchase": "purchase purchasing purchase_order supplier",
    "logistics": "logistic shipment shipping",
    "finance": "finance accounting invoice payment",
    "hr": "hr employee payroll",
    "tickets": "ticket",
    "seo": "seo",
    "ads": "ad advertising",
    "content": "content",
    "tasks": "task",
    "reports": "report",
}
_DOMAIN_OF = {noun: domain for domain, nouns in _STANDARD_DOMAINS.items() for noun in nouns.split()}
_WORD = re.compile(
    r"(?:[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+)(?:[0-9]{1,3}(?![0-9]))?|[0-9]+"
)
_NOISE = re.compile(r"api|apis|rest|json|controller|v?[0-9]+|(alpha|beta)[0-9]*")
_PLACEHOLDERS = re.compile(r"\{([^{}]*)\}")
_FILLERS = {"a", "an", "the", "of", "for", "to", "in", "on", "by", "with", "and", "from"}
_READING_VERBS = {"get", "list", "search", "find", "fetch", "retrieve", "read"}
_COMPARISONS = {"<=": "_lte", ">=": "_gte", "!=": "_ne", "<": "_lt", ">": "_gt"}
_MARKUP = re.compile(r"</?(?:p|a|br|b|i|em|strong|code|pre|ul|ol|li|div|span|h\d)\b[^<>]*>|\*\*")
_MARKDOWN_LINK = re.compile(r"\[([^\[\]]*)\]\([^()\s]*\)")
_UNSTORABLE = re.compile("[\x00-\x1f\ud800-\udfff]")


def words(text: str) -> list[str]:
    """`getHTTPStatus`, `get-http-status` and `Get HTTP status` give the same words."""
    unaccented = unicodedata.normalize("NFKD", text[:300]).encode("ascii", "ignore").decode()
    return [word.lower() for word in _WORD.findall(unaccented)]


def folded(name: str) -> str:
    """`page_size`, `PageSize` and `page[size]` are one name."""
    return re.sub(r"[\W_]", "", name).lower()


def singular(word: str) -> str:
    return re.sub(r"(?<=ss|ch|sh)es$|(?<=x)es$|(?<![su])s$", "", re.sub("ies$", "y", word))


def standard_subject(name: Iterable[str]) -> str:
    """The first of a name's words that belongs to a standard domain."""
    return next((word for word in name if singular(word) in _DOMAIN_OF), "")


def prose(text: Any, limit: int) -> str:
    """A description as one line of plain text, cut at the end of a sentence if it is too long."""
    plain = _MARKDOWN_LINK.sub(r"\1", _MARKUP.sub("", as_text(text)[: limit * 4]))
    plain = " ".join(_UNSTORABLE.sub(" ", html.unescape(plain)).split())
    if len(plain) <= limit:
        return plain
    end = plain.rfind(". ", limit // 3, limit)
    return plain[: end + 1] if end > 0 else plain[: limit - 1].rstrip() + "…"


def name_operations(
    operations: Sequence[Operation], given: Mapping[str, str], taken: Collection[str]
) -> list[Operation]:
    """Name every operation. Those in `given` keep their name; no other gets one in use.

    A name follows from its own operation alone, unless two want the same one: then the shorter
    identity has it, whatever the order of the document.
    """
    names = dict(given)
    # Some clients see underscores for dots, and names must differ for them too.
    used = {name.replace(".", "_") for name in (*taken, *given.values())}
    waiting = sorted(
        (operation for operation in operations if operation.identity not in names),
        key=lambda operation: (operation.identity.count("/"), _rank(operation.identity)),
    )
    choices = {operation.identity: _candidates(operation) for operation in waiting}
    # In rounds, so that one operation's second choice never displaces another's first.
    while choices:
        for identity, candidates in list(choices.items()):
            name = next(candidates)
            if (key := name.replace(".", "_")) not in used:
                used.add(key)
                names[identity] = name
                del choices[identity]
    return [each.model_copy(update={"name": names[each.identity]}) for each in operations]


def _rank(identity: str) -> tuple[int, str]:
    return len(identity), identity


def _candidates(operation: Operation) -> Iterator[str]:
    binding = operation.binding
    path = binding.path if isinstance(binding, HttpBinding) else ""
    segments = [_subject(part) for part in _PLACEHOLDERS.sub("", path).split("/")]
    segments = [segment for segment in segments if segment]
    domain = _domain([subject for tag in operation.tags if (subject := _subject(tag))], segments)
    declared = _declared_action(operation)
    by_route = (
        _route_action(operation, binding, segments) if isinstance(binding, HttpBinding) else []
    )
    full = declared or by_route
    short = _without_domain(full, domain, operation)
    for action in (short, full, words(operation.operation_id) or full):
        yield f"{domain}.{_join(action, MAX_ACTION, 'call')}"
    if isinstance(binding, HttpBinding):
        keys = [word for key in _PLACEHOLDERS.findall(path)[-1:] for word in words(key)]
        route = [binding.method.lower(), *(word for segment in segments for word in segment)]
        yield f"{domain}.{_join([*route, 'by', *keys] if keys else route, MAX_ACTION, 'call')}"
    seed = operation.identity
    while True:
        seed = _digest(seed)
        yield f"{domain}.{_join(short, MAX_ACTION - 5, 'call')}_{seed[:4]}"


def _subject(text: str) -> list[str]:
    return [word for word in words(text) if not _NOISE.fullmatch(word)]


def _domain(tags: list[list[str]], segments: list[list[str]]) -> str:
    nouns = ["_".join([*subject[:-1], singular(subject[-1])]) for subject in tags + segments[:2]]
    matches = [(noun, _DOMAIN_OF[noun]) for noun in nouns if noun in _DOMAIN_OF]
    if matches:
        # A domain that is named outright beats one that is only implied.
        return min(matches, key=lambda match: not match[0].startswith(singular(match[1])))[1]
    subject = next(iter(tags + segments), [])
    while len(subject) > 1 and (len("_".join(subject)) > MAX_DOMAIN or subject[-1] in _FILLERS):
        subject = subject[:-1]
    domain = _join(subject, MAX_DOMAIN, "api")
    return "api_jobs" if domain == "jobs" else domain  # `jobs` is built in


def _declared_action(operation: Operation) -> list[str]:
    """The operation's id, less what a generator added to it."""
    declared = words(
        re.sub(r"Using(GET|POST|PUT|PATCH|DELETE)(_\d+)?$", "", operation.operation_id)
    )
    route = words(operation.identity)
    if isinstance(operation.binding, HttpBinding):
        spoken = [word for word in declared if word != "id" and not _NOISE.fullmatch(word)]
        if spoken in (
            _subject(operation.identity),
            _subject(_PLACEHOLDERS.sub("", operation.identity)),
        ):
            return []
        if len(declared) > len(route) and declared[-len(route) :] == [*route[1:], route[0]]:
            return declared[: -len(route)]
    elif operation.access == "read" and not _READING_VERBS & set(declared):
        return ["list" if operation.paging else "get", *declared]  # GraphQL queries are nouns
    return [word for word in declared if word != "controller"]


def _route_action(
    operation: Operation, binding: HttpBinding, segments: list[list[str]]
) -> list[str]:
    on_one = binding.path.rstrip("/").endswith("}")
    nouns = [word for segment in segments for word in segment]
    if (
        binding.method == "POST"
        and not on_one
        and len(segments) > 1
        and nouns[-1] == singular(nouns[-1])
    ):
        return [*segments[-1], *map(singular, segments[-2])]  # POST /orders/{id}/cancel
    verb = {
        "GET": "list" if operation.paging else "get",
        "HEAD": "check",
        "POST": "update" if on_one else "create",
        "PUT": "update",
    }.get(binding.method, binding.method.lower())
    one = on_one or verb == "create"
    return [
        verb,
        *map(singular, nouns[:-1]),
        *(singular(noun) if one else noun for noun in nouns[-1:]),
    ]


def _without_domain(action: list[str], domain: str, operation: Operation) -> list[str]:
    """`orders.create`, not `orders.create_order`. A plural stays as a warning: `delete_orders`."""
    subject = [singular(word) for word in domain.split("_")]
    for start in range(min(len(action), 3)):
        end = start + len(subject)
        if [singular(word) for word in action[start:end]] != subject:
            continue
        rest = action[:start] + action[end:]
        if start and (action[start - 1] in _FILLERS or (start > 1 and action[end:])):
            break
        if (
            rest in ([], ["get"], ["fetch"], ["retrieve"], ["list", "all"])
            and operation.access == "read"
        ):
            return ["list" if operation.paging else "get"]
        is_plural = action[end - 1] != subject[-1]
        if rest and not (start and is_plural and action[0] not in _READING_VERBS):
            return rest
    return action


def _join(parts: list[str], limit: int, fallback: str) -> str:
    """A legal half of a name. What is too long loses its fillers, then words from the middle."""
    if len("_".join(parts)) > limit:
        parts = list(dict.fromkeys(part for part in parts if part not in _FILLERS))
    while len(parts) > 2 and len("_".join(parts)) > limit:
        parts = [parts[0], *parts[2:]]
    name = "_".join(parts)
    if len(name) < 2 or name[0].isdigit():
        name = f"{fallback}_{name}"
    return name[:limit].rstrip("_")


def name_arguments(parameters: Iterable[Parameter], reserved: Collection[str]) -> list[Parameter]:
    """Give each parameter a legal argument name of its own; earlier ones choose first."""
    parameters = list(parameters)
    used = set(reserved)
    names: dict[int, str] = {}
    # A name that is legal as it stands is never displaced by one that had to be changed.
    for index, parameter in sorted(
        enumerate(parameters), key=lambda e: _legal(e[1].name) != e[1].name
    ):
        name = _legal(parameter.name)
        if name in used:
            place = "body" if parameter.location == "field" else parameter.location
            name = f"{place}_{name}"[:MAX_ARGUMENT]
        while name in used:
            name = f"{name[: MAX_ARGUMENT - 5]}_{_digest(name + parameter.name)[:4]}"
        used.add(name)
        names[index] = name
    return [each.model_copy(update={"argument": names[i]}) for i, each in enumerate(parameters)]


def _legal(name: str) -> str:
    spelled = name
    for sign, suffix in _COMPARISONS.items():
        spelled = spelled.replace(sign, suffix)
    legal = "_".join(re.findall(r"[A-Za-z0-9_.-]+", spelled))
    return legal[:MAX_ARGUMENT] or f"argument_{_digest(name)[:4]}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
