"""The English verbs that API documents use."""

from collections.abc import Sequence

from relayport_tools.sources.reading.naming import words


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


READING = _set("get list search find fetch retrieve read")
LOOKING_UP = (READING - {"read"}) | _set(
    "query lookup filter describe autocomplete suggest calculate preview geocode exists"
)
DELETING = _set("delete remove destroy erase purge")
CHANGING = DELETING | _set(
    """
    accept acknowledge activate add adjust allocate append apply approve assign attach
    authenticate authorize cancel change clean clear clone close confirm consume convert create
    deactivate decline dequeue detach disable disconnect dismiss edit enable enqueue enroll
    ensure execute expire finalize finish fulfill generate increment initialize insert install
    invalidate invoke login logout mark merge migrate modify move pause pay publish rebuild
    redeem regenerate register reindex reject rename renew reopen reorder replace resend reserve
    reset restart restore resume retry revoke rotate save send set submit subscribe toggle
    unassign uninstall unlink unlock unpublish unsubscribe update upsert void write
    """
)
# These words do not show whether an operation writes: `export` may be a noun, and `validate` may or
# may not change something.
AMBIGUOUS = _set(
    """
    analyze archive capture check claim complete copy count download duplicate empty export hold
    import invite issue link lock parse patch place post print process put receive redirect
    refresh refund release request return run scan schedule share show sign start stop store
    sync test transfer translate trigger upload validate verify
    """
)
ALL = READING | LOOKING_UP | CHANGING | AMBIGUOUS
# Words that may stand before a verb.
MANNERS = _set("bulk batch auto partially deprecated")


def stem(word: str) -> str:
    """The verb that `deletes`, `searches` or `queries` is a form of, or else nothing."""
    forms = (word, word.removesuffix("s"), word.removesuffix("es"), word.removesuffix("ies") + "y")
    return next((form for form in forms if form in ALL), "")


def leading(action: Sequence[str]) -> str:
    """The first word that is not a modifier such as `bulk`."""
    return next((word for word in action if word not in MANNERS), "")


def opening(text: str) -> str:
    """The verb that a sentence opens with, if any."""
    first = leading(words(text))
    return "lookup" if first in ("look", "looks") else stem(first)


def verb_first(action: Sequence[str]) -> list[str]:
    """`order bulk cancel` becomes `bulk cancel order`, and `order add note` `add order note`."""
    clear = READING | LOOKING_UP | CHANGING
    places = [place for place, word in enumerate(action) if word in clear]
    if leading(action) in AMBIGUOUS:  # `export customer list` is no list
        places = [place for place in places if action[place] in CHANGING or action[place] == "get"]
    elif not places and action and action[-1] in ALL:
        places = [len(action) - 1]
    if not places:
        return list(action)
    start = end = places[0]
    while start and action[start - 1] in MANNERS:
        start -= 1
    end += 2 if list(action[end + 1 : end + 2]) == ["all"] else 1
    return [*action[start:end], *action[:start], *action[end:]]
