"""Verifies that exported records form an intact chain. It needs public keys, but no database."""

import json
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, TextIO

import orjson
from django.utils.translation import gettext as _

from relayport_tenants.audit import canonical
from relayport_tenants.audit.canonical import DETAIL_FIELDS, ERASE, EXPIRE, FORMAT, Record
from relayport_tenants.audit.keys import signature_fault

MAX_LINE_CHARACTERS = 64 * 1024 * 1024
SEALED_LATE = timedelta(minutes=5)

_FIELDS = {
    "header": {"type", "format", "chain", "tenant", "after_sequence", "after_hash"},
    "entry": {"type", *canonical.ENTRY_FIELDS},
    "checkpoint": {"type", *canonical.SIGNED_FIELDS, "signature"},
}


class Fault(Exception):
    """The log is not whole. `sequence` is the first bad entry, where one can be named."""

    def __init__(self, reason: str, sequence: int | None = None) -> None:
        self.sequence = sequence
        named = _("Entry %(sequence)s: %(reason)s") % {"sequence": sequence, "reason": reason}
        super().__init__(reason if sequence is None else named)


@dataclass
class Proof:
    checkpoint: Record
    entries: int = 0
    erased: int = 0
    expired: int = 0
    # An entry that was inserted with an old date, or sealed a second time, is counted here.
    sealed_late: int = 0


class Verifier:
    """Verifies records one at a time. `earlier` is a checkpoint that the chain must include."""

    def __init__(self, keys: Collection[str], earlier: Record | None = None) -> None:
        self.keys, self.earlier = keys, earlier
        self.header: Record = {}
        self.proof = Proof(checkpoint={})
        self.sequence, self.hash = 0, ""
        self.start_accounted_for = False
        # Erased entries, keyed by the number of the later entry that must list their erasure.
        self.blanked: dict[int, array[int]] = defaultdict(lambda: array("q"))

    def add(self, record: Any) -> None:
        if self.proof.checkpoint:
            raise Fault(_("There is more after the checkpoint."))
        if not self.header:
            self._begin(record)
            return
        try:
            if record["type"] == "failure":
                # Quoted, since anyone may have written it and it is about to be printed.
                quoted = {"reason": repr(record["reason"])[:300]}
                raise Fault(_("The export failed here: %(reason)s") % quoted, self.sequence + 1)
            if record.keys() != _FIELDS[record["type"]] or record["type"] == "header":
                raise Fault(_("Its fields are not those of an entry."), self.sequence + 1)
            if record["type"] == "entry":
                self._add_entry(record)
            else:
                self._end(record)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise Fault(_("It cannot be read as an entry."), self.sequence + 1) from error

    def finish(self) -> Proof:
        if not self.header:
            raise Fault(_("The file is empty."))
        if not self.proof.checkpoint:
            reason = _("The export is cut off here: it does not end with a signed checkpoint.")
            raise Fault(reason, self.sequence + 1)
        return self.proof

    def _begin(self, header: Any) -> None:
        if not isinstance(header, dict) or header.keys() != _FIELDS["header"]:
            raise Fault(_("This is not the header of an audit export in JSON Lines and UTF-8."))
        if header["format"] != FORMAT or header["type"] != "header":
            raise Fault(_("This version of Relayport reads only %(format)s.") % {"format": FORMAT})
        if type(header["after_sequence"]) is not int or header["after_sequence"] < 0:
            raise Fault(_("The header does not say where the export begins."))
        self.header = header
        self.sequence, self.hash = header["after_sequence"], header["after_hash"]
        self.proof.expired = self.sequence
        self.start_accounted_for = self.sequence == 0
        self._compare_with_earlier()

    def _add_entry(self, entry: Record) -> None:
        sequence = self.sequence + 1
        if entry["sequence"] != sequence:
            reason = _("It is missing or out of order: entry %(found).20s is in its place.")
            raise Fault(reason % {"found": entry["sequence"]}, sequence)
        if canonical.entry_hash(self.hash, entry) != entry["hash"]:
            raise Fault(_("It was changed after it was sealed."), sequence)
        self._check_details(entry)
        removed = orjson.loads(entry["removed_json"]) if entry["kind"] == "erasure" else {}
        if sequence in self.blanked:
            named = set(removed["entries"] if removed and entry["tool"] == ERASE else ())
            for blanked in self.blanked.pop(sequence):
                if blanked not in named:
                    raise _unaccounted(blanked)
        if removed and entry["tool"] == EXPIRE:
            start = (self.header["after_sequence"], self.header["after_hash"])
            self.start_accounted_for |= (removed["through"], removed["hash"]) == start
        waited = datetime.fromisoformat(entry["sealed_at"]) - datetime.fromisoformat(entry["at"])
        self.proof.sealed_late += waited > SEALED_LATE
        self.proof.entries += 1
        self.sequence, self.hash = sequence, entry["hash"]
        self._compare_with_earlier()

    def _check_details(self, entry: Record) -> None:
        sequence, erased_by = entry["sequence"], entry["erased_by"]
        blank = entry["salt"] is None and all(entry[name] == "" for name in DETAIL_FIELDS[1:])
        if blank:
            if type(erased_by) is not int or erased_by <= sequence:
                raise _unaccounted(sequence)
            self.blanked[erased_by].append(sequence)
            self.proof.erased += 1
        elif erased_by is not None or canonical.details_hash(entry) != entry["details_hash"]:
            reason = _("Its actor, arguments or result were changed after it was sealed.")
            raise Fault(reason, sequence)

    def _compare_with_earlier(self) -> None:
        earlier = self.earlier
        if earlier and earlier["sequence"] == self.sequence and earlier["hash"] != self.hash:
            reason = _("The log up to here differs from the earlier export.")
            raise Fault(reason, self.sequence)

    def _end(self, checkpoint: Record) -> None:
        if fault := signature_fault(checkpoint, self.keys):
            raise Fault(fault)
        if any(checkpoint[name] != self.header[name] for name in ("format", "chain", "tenant")):
            raise Fault(_("The header and the checkpoint do not belong together."))
        if not self.start_accounted_for:
            reason = _("The entries up to this one are gone, and no expiry accounts for them.")
            raise Fault(reason, self.proof.expired)
        if self.blanked:
            raise _unaccounted(min(sequences[0] for sequences in self.blanked.values()))
        if checkpoint["sequence"] > self.sequence:
            raise Fault(_("It is missing: the checkpoint covers more."), self.sequence + 1)
        if checkpoint["sequence"] < self.sequence:
            raise Fault(_("The checkpoint does not cover it."), checkpoint["sequence"] + 1)
        began_right = self.proof.expired or (
            self.header["after_hash"] == canonical.first_hash(checkpoint["chain"])
        )
        if checkpoint["hash"] != self.hash or not began_right:
            raise Fault(_("The entries were rewritten: they are not the ones that were signed."))
        if self.earlier:
            self._check_continues(self.earlier, checkpoint)
        self.proof.checkpoint = checkpoint

    def _check_continues(self, earlier: Record, checkpoint: Record) -> None:
        if earlier["chain"] != checkpoint["chain"]:
            raise Fault(_("The earlier export is of another chain."))
        if earlier["sequence"] > self.sequence:
            raise Fault(_("It is missing: the earlier export has it."), self.sequence + 1)
        if earlier["sequence"] < self.proof.expired:
            raise Fault(_("All of the earlier export has expired since. Use a later one."))


def verify_export(export: TextIO, keys: Collection[str], earlier: Record | None = None) -> Proof:
    verifier = Verifier(keys, earlier)
    for number, line in enumerate(_lines(export), start=1):
        if line.isspace():
            continue
        try:
            verifier.add(_parse(line))
        except Fault as fault:
            if fault.sequence in (None, verifier.sequence + 1):
                fault.args = (_("%(fault)s (line %(line)s)") % {"fault": fault, "line": number},)
            raise
    return verifier.finish()


def _unaccounted(sequence: int) -> Fault:
    return Fault(_("Its details are gone, and no erasure accounts for them."), sequence)


def _lines(export: TextIO) -> Iterator[str]:
    return iter(lambda: export.readline(MAX_LINE_CHARACTERS), "")


def _without_duplicate_keys(pairs: list[tuple[str, Any]]) -> Record | None:
    # With a field given twice, a person could read one value while we check the other.
    record = dict(pairs)
    return record if len(record) == len(pairs) else None


_decoder = json.JSONDecoder(object_pairs_hook=_without_duplicate_keys)


def _parse(line: str) -> Any:
    try:
        return _decoder.decode(line)
    except (ValueError, RecursionError):
        return None
