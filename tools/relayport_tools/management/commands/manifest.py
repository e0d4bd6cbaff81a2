from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.utils.translation import gettext as _

from relayport_tools.manifests.files import UnreadableManifest, read_manifest
from relayport_tools.manifests.versioning import compare_tools, version_note


class Command(BaseCommand):
    help = "Compare two manifests; exit 1 on a change that the contract forbids."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        diff = parser.add_subparsers(dest="action", required=True).add_parser(
            "diff", help=self.help
        )
        diff.add_argument("old", type=Path, help="The released manifest, a JSON file.")
        diff.add_argument("new", type=Path, help="The manifest about to be released.")

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            old, new = read_manifest(options["old"]), read_manifest(options["new"])
        except UnreadableManifest as error:
            raise CommandError(error, returncode=2) from error
        changes = compare_tools(old["tools"], new["tools"])
        for change in changes:
            label = self.style.ERROR(_("BREAKING")) if change.breaking else _("safe")
            self.stdout.write(f"{label}  {change.message}")
        if note := version_note(old, new):
            self.stdout.write(f"{self.style.WARNING(_('note'))}  {note}")
        if count := sum(change.breaking for change in changes):
            raise CommandError(
                _(
                    "Breaking changes: %(count)s. Keep the old tool as it is, marked deprecated, "
                    "and add the new behaviour under a new name, such as orders.search_v2."
                )
                % {"count": count}
            )
        self.stdout.write(_("No breaking changes."))
