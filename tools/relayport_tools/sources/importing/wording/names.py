"""Tool names: `domain.action`."""

from collections.abc import Collection, Iterator, Mapping

from relayport_tools.sources.importing.wording import verbs
from relayport_tools.sources.importing.wording.identifiers import COUNTER, tag_subject
from relayport_tools.sources.importing.wording.routes import Route, route_action, route_words
from relayport_tools.sources.operations import Operation
from relayport_tools.sources.reading.naming import DOMAIN_OF, digest, singular, words

# A little under the contract's 24 and 40, so that a later "_v2" still fits in 64 characters.
MAX_DOMAIN, MAX_ACTION = 23, 37
_FILLERS = {"a", "an", "the", "of", "for", "to", "in", "on", "by", "with", "and", "from"}


def choose_names(
    candidates: Mapping[str, Iterator[str]], given: Mapping[str, str], taken: Collection[str]
) -> dict[str, str]:
    """A name for each identity. Those in `given` keep their name; no other gets one in use.

    If two want the same one, the earlier has it.
    """
    names = dict(given)
    # Some clients see underscores for dots, and names must differ for them too.
    used = {name.replace(".", "_") for name in (*taken, *given.values())}
    waiting = [identity for identity in candidates if identity not in names]
    # In rounds, so that one operation's second choice never displaces another's first.
    while waiting:
        for identity in waiting:
            name = next(candidates[identity])
            if (key := name.replace(".", "_")) not in used:
                used.add(key)
                names[identity] = name
        waiting = [identity for identity in waiting if identity not in names]
    return names


def precedence(operation: Operation) -> tuple[bool, int, int, str]:
    """`findAll` before `findAll_1`, then the shorter path, whatever the order of the document."""
    identity = operation.identity
    return (
        bool(COUNTER.search(operation.operation_id)),
        identity.count("/"),
        len(identity),
        identity,
    )


def candidate_names(operation: Operation, route: Route | None, action: list[str]) -> Iterator[str]:
    """Yield possible names, best first. The sequence never ends."""
    tags = [subject for tag in operation.tags if (subject := tag_subject(tag))]
    domain = _domain(tags, route.segments if route else [])
    short = _without_domain(action, domain, operation)
    choices = [short, action]
    if route:
        by_route = route_action(operation, route)
        choices += [_without_domain(by_route, domain, operation), route_words(route)]
    else:
        choices.append(words(operation.operation_id))
    for choice in choices:
        yield f"{domain}.{_join(choice, MAX_ACTION, 'call')}"
    seed = operation.identity
    while True:
        seed = digest(seed)
        yield f"{domain}.{_join(short, MAX_ACTION - 5, 'call')}_{seed[:4]}"


def _domain(tags: list[list[str]], segments: list[list[str]]) -> str:
    nouns = ["_".join([*subject[:-1], singular(subject[-1])]) for subject in tags + segments[:2]]
    matches = [(noun, DOMAIN_OF[noun]) for noun in nouns if noun in DOMAIN_OF]
    if matches:
        # A domain that is named outright beats one that is only implied.
        return min(matches, key=lambda match: not match[0].startswith(singular(match[1])))[1]
    subject = next(iter(tags + segments), [])
    while len(subject) > 1 and (len("_".join(subject)) > MAX_DOMAIN or subject[-1] in _FILLERS):
        subject = subject[:-1]
    domain = _join(subject, MAX_DOMAIN, "api")
    return "api_jobs" if domain == "jobs" else domain  # `jobs` is built in


def _without_domain(action: list[str], domain: str, operation: Operation) -> list[str]:
    """Drop the domain from the action: `orders.create`, not `orders.create_order`.

    A write keeps a plural, as in `delete_orders`, to warn that it changes many records.
    """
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
        if rest and not (start and is_plural and action[0] not in verbs.READING):
            return rest
    return action


def _join(parts: list[str], limit: int, fallback: str) -> str:
    """Join words into a valid domain or action.

    If it is too long, filler words are dropped first, then words from the middle.
    """
    if len("_".join(parts)) > limit:
        parts = list(dict.fromkeys(part for part in parts if part not in _FILLERS))
    while len(parts) > 2 and len("_".join(parts)) > limit:
        spare = min(parts.index(verbs.leading(parts) or parts[0]) + 1, len(parts) - 2)
        parts = [*parts[:spare], *parts[spare + 1 :]]
    name = "_".join(parts)
    if len(name) < 2 or name[0].isdigit():
        name = f"{fallback}_{name}"
    return name[:limit].rstrip("_")
