import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any, TextIO
from uuid import UUID

from django.core.exceptions import ImproperlyConfigured, ValidationError
from django.core.management.base import BaseCommand, CommandError
from django.db import InterfaceError, OperationalError
from django.utils.translation import gettext as _

from relayport.console.audit.erasing import erase_person, other_chains, what_stays
from relayport.console.output_files import write_whole
from relayport_tenants.audit import keys
from relayport_tenants.audit.chains import chain_by_id, chain_of_slug
from relayport_tenants.audit.changes import Staff
from relayport_tenants.audit.erasure import expire_older_than
from relayport_tenants.audit.exports import export_chain
from relayport_tenants.audit.inspection import check_chain
from relayport_tenants.audit.models import Chain
from relayport_tenants.audit.sealing import open_chain
from relayport_tenants.audit.stored import ExpiredWhileReading
from relayport_tenants.audit.verification import SEALED_LATE, Fault, Proof, verify_export

MAX_KEY_FILE_CHARACTERS = 1024 * 1024
FAILURES = (ImproperlyConfigured, InterfaceError, OperationalError, OSError, ExpiredWhileReading)


class Command(BaseCommand):
    help = "Export, verify, check, erase from and trim the audit log."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_subparsers(dest="action", required=True).add_parser

        export = add("export", help="Write one chain as JSON Lines, with a signed checkpoint.")
        _add_chain_choice(export)
        export.add_argument("--output", required=True, metavar="FILE", help="- is standard output")

        verify = add("verify", help="Prove an export whole. Needs no database and no secrets.")
        verify.add_argument("file", type=Path)
        verify.add_argument("--public-key", required=True, type=Path, metavar="FILE")
        verify.add_argument(
            "--earlier", type=Path, metavar="FILE", help="an export that this one must continue"
        )

        add("public-key", help="Print the public keys that verify needs.")
        add("new-key", help="Print the settings that move to a new signing key.")
        _add_chain_choice(add("check", help="Verify stored chains: one, or all."), required=False)

        erase = add("erase", help="Erase one person's details. This cannot be undone.")
        _add_chain_choice(erase)
        erase.add_argument("--actor", required=True, metavar="ID")
        erase.add_argument("--reference", default="", help="such as the number of the request")

        expire = add("expire", help="Delete a chain's old entries now.")
        _add_chain_choice(expire)
        expire.add_argument("--older-than", required=True, type=int, metavar="DAYS")

    def handle(self, *args: Any, action: str, **options: Any) -> None:
        try:
            getattr(self, f"_{action.replace('-', '_')}")(options)
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from error
        except FAILURES as error:
            raise CommandError(error) from error

    def _export(self, options: dict[str, Any]) -> None:
        chunks = export_chain(Staff.at_command_line(), _chosen_chain(options))
        if options["output"] == "-":
            sys.stdout.buffer.writelines(chunks)
        else:
            write_whole(Path(options["output"]), chunks)
            self.stdout.write(_("Wrote %(file)s.") % {"file": options["output"]})

    def _verify(self, options: dict[str, Any]) -> None:
        with _open_text(options["public_key"]) as key_file:
            try:
                trusted = keys.read_public_keys(key_file.read(MAX_KEY_FILE_CHARACTERS))
            except ValueError as error:
                raise CommandError(f"{options['public_key']}: {error}") from error
        earlier = options["earlier"] and _prove(options["earlier"], trusted, None)
        proof = _prove(options["file"], trusted, earlier)
        self.stdout.write(
            _("OK: %(entries)s entries of %(tenant)s, signed at %(signed_at)s.")
            % {
                "entries": proof.entries,
                "tenant": proof.checkpoint["tenant"] or _("staff changes with no tenant"),
                "signed_at": proof.checkpoint["signed_at"],
            }
        )
        notes = (
            (proof.erased, _("Entries whose details were erased, as the log records: %(count)s")),
            (proof.expired, _("Earlier entries that expired, as the log records: %(count)s")),
            (proof.sealed_late, _("Entries sealed more than %(minutes)s minutes late: %(count)s")),
        )
        for count, note in notes:
            if count:
                self.stdout.write(note % {"count": count, "minutes": SEALED_LATE.seconds // 60})

    def _public_key(self, options: dict[str, Any]) -> None:
        self.stdout.write(keys.public_keys_pem())

    def _new_key(self, options: dict[str, Any]) -> None:
        retired = ",".join(keys.trusted_keys())
        self.stdout.write(f"{keys.AUDIT_KEY.name}={keys.new_seed()}")
        self.stdout.write(f"{keys.RETIRED_KEYS.name}={retired}")

    def _check(self, options: dict[str, Any]) -> None:
        one = options["tenant"] or options["chain"] or options["staff"]
        chains = [_chosen_chain(options)] if one else list(Chain.objects.order_by("tenant_slug"))
        faults = [f"{chain}: {fault}" for chain in chains if (fault := check_chain(chain))]
        if faults:
            raise CommandError("\n".join(faults))
        self.stdout.write(_("OK. Chains checked: %(count)s") % {"count": len(chains)})

    def _erase(self, options: dict[str, Any]) -> None:
        by, chain = Staff.at_command_line(), _chosen_chain(options)
        count = erase_person(by, chain, options["actor"], options["reference"])
        self.stdout.write(_("Entries erased: %(count)s") % {"count": count})
        self.stdout.write("\n- ".join([_("This stays:"), *what_stays()]))
        if others := other_chains(chain, options["actor"], None):
            lines = [f"{other} (--chain {other.pk})" for other in others]
            self.stdout.write("\n- ".join([_("These chains hold the id too:"), *lines]))

    def _expire(self, options: dict[str, Any]) -> None:
        chain = _chosen_chain(options)
        total = expire_older_than(Staff.at_command_line(), chain, options["older_than"])
        self.stdout.write(_("Entries deleted: %(count)s") % {"count": total})
        if chain.fault:
            raise CommandError(chain.fault)


def _add_chain_choice(parser: ArgumentParser, *, required: bool = True) -> None:
    choice = parser.add_mutually_exclusive_group(required=required)
    choice.add_argument("--tenant", metavar="SLUG")
    choice.add_argument("--staff", action="store_true", help="staff changes with no tenant")
    choice.add_argument("--chain", type=UUID, help="for a deleted tenant whose slug is used again")


def _chosen_chain(options: dict[str, Any]) -> Chain:
    if options["staff"]:
        return open_chain(None)
    return chain_by_id(options["chain"]) if options["chain"] else chain_of_slug(options["tenant"])


def _open_text(path: Path) -> TextIO:
    # A byte that is not UTF-8 then fails the entry that holds it, rather than the whole file.
    return path.open(encoding="utf-8-sig", errors="surrogateescape")


def _prove(path: Path, trusted: list[str], earlier: Proof | None) -> Proof:
    with _open_text(path) as export:
        try:
            return verify_export(export, trusted, earlier.checkpoint if earlier else None)
        except Fault as fault:
            raise CommandError(f"{path}: {fault}") from fault
