"""Whether a field's name is a command (`removeAll`) or only sounds like one (`cancelReason`)."""

import re

from relayport_tools.sources.reading.naming import words


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# A name that starts with one of these is a command even if it goes on like data: `resetCount`.
_COMMANDS = _set(
    "add bump clear decrease decrement destroy erase flush generate increase increment invalidate "
    "make mark nuke perform recalculate recompute regenerate reindex remove resend reset revoke "
    "rotate set toggle wipe"
)
_VERBS = _COMMANDS | _set(
    "abandon abort accept acknowledge activate anonymize append apply approve archive assign "
    "attach authenticate authorize cancel cleanup confirm consume convert create deactivate "
    "decline delete demote deny deploy deprovision dequeue deregister detach disable discard "
    "disconnect dismiss drop edit enable enqueue enroll evict execute expire expunge "
    "finalize forget fulfil fulfill grant hide impersonate insert install invite kick kill leave "
    "logout migrate modify move mute notify pause pay promote prune publish purge reactivate "
    "reassign reboot rebuild redeem redeploy redo refresh register reject reload rename renew "
    "reopen replace reprocess requeue rerun resolve restart restore resume resync retry revert "
    "rollback save send settle shred shutdown signout submit subscribe suspend sync terminate "
    "truncate unarchive unassign unban unblock undelete undo unfollow unfreeze uninstall unlike "
    "unlink unlock unmute unpin unpublish unregister unset unshare unstar unsubscribe unsuspend "
    "update upgrade upsert verify withdraw"
)
# These verbs are often nouns: `refund: Refund` and `close: Float` are data, but `close: Boolean` is
# a command.
_ALSO_NOUNS = _set(
    "ban block book capture change charge checkout claim clone close commit connect copy deliver "
    "dispatch downgrade duplicate end escalate export finish flag follow freeze import join like "
    "link lock login merge pin place pop post process push put refund release reorder reserve "
    "restock return run schedule scrap seal share ship sign star start stop switch touch transfer "
    "trash trigger upload void vote write"
)
# `open: Boolean` is a state, `open: Ticket` on a ticket is not.
_ALSO_ADJECTIVES = _set("clean complete empty open")
_ADVERBS = _set("async batch bulk do force hard mass permanently re soft try")
_PARTICLES = _set("all now everything out off up")
# Words that mark a name as data although it has a verb, as in `canDelete`, `lastUpdate`,
# `deleteBranchOnMerge` and `cancelAtPeriodEnd`.
_STATES = _set(
    "allow allowed allows auto automatically can could did has is last latest may must needs next "
    "on pending require requires should supports viewer was will"
)
_CONDITIONS = _set("after at before by can if on per until when")
_TIMES = _set("date datetime deadline time timestamp")
_ATTRIBUTES = _TIMES | _set(
    "amount code count data days fee frequency id interval limit link method mode note period "
    "policy price rate reason state status strategy token total type uri url"
)
_QUALITIES = _set("allowed available disabled enabled pending permitted requested required")
_ACTION_DESCRIPTION = re.compile(
    r"(?:permanently |immediately )?(\w+?)(?:e?s (?:the|this|an?|all|every|it)| this)\b", re.I
)


def has_verb(name: str) -> bool:
    """Whether a mutation's name has a verb. In a mutation, even `refund` is meant as one."""
    return any(
        word in _VERBS or word in _ALSO_NOUNS or word in _ALSO_ADJECTIVES for word in words(name)
    )


def names_attribute(name: str) -> bool:
    """Whether it names a value, as `cancelUrl` does but `createUploadUrl` does not."""
    parts = words(name)
    return not _ATTRIBUTES.isdisjoint(parts[1:2]) or parts[-1:] in (["amount"], ["reason"])


def is_command(name: str, *, is_flag: bool, looks_active: bool, description: str = "") -> bool:
    """Whether selecting this field is likely to change something.

    `is_flag` means that the field is a Boolean, and `looks_active` that its arguments or result
    suggest an action.

    In doubt the answer is yes: a field that is left out can be added by an admin, but an action
    that has run cannot be undone.
    """
    parts = words(name)
    while len(parts) > 1 and parts[0] in _ADVERBS:
        parts = parts[1:]
    if not parts or parts[0] in _STATES:
        return False
    first, rest = parts[0], parts[1:]
    if not looks_active and first not in _COMMANDS and _describes_state(rest):
        return False
    if _is_described_as_action(description):
        return True
    may_act = is_flag or looks_active
    if first in _VERBS:
        if not may_act and rest and rest[0] in (*_TIMES, "at"):
            return False
        return may_act or first in _COMMANDS or not names_attribute(name)
    if first in _ALSO_NOUNS:
        return may_act or not _PARTICLES.isdisjoint(rest[:1] + rest[-1:])
    if first in _ALSO_ADJECTIVES:
        return (
            looks_active
            or (is_flag and bool(rest))
            or not _PARTICLES.isdisjoint(rest[:1] + rest[-1:])
        )
    if is_flag and looks_active:  # The verb may be missing from our lists.
        return not any(word.endswith(("ed", "ble")) for word in parts)
    # The verb comes last, as in `cacheClear`, but not in `readyToPublish`.
    return may_act and parts[-1] in _VERBS and {"to", "for", *_STATES}.isdisjoint(parts)


def _describes_state(rest: list[str]) -> bool:
    if "all" in rest:
        return False
    return not _CONDITIONS.isdisjoint(rest) or not _QUALITIES.isdisjoint(rest[-1:])


def _is_described_as_action(description: str) -> bool:
    """Whether the description starts with an action, as "Deletes the crate" does."""
    found = _ACTION_DESCRIPTION.match(description.strip())
    return bool(found and {found[1].lower(), f"{found[1].lower()}e"} & _VERBS)
