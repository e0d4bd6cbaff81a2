from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError
from django.db import InterfaceError, OperationalError
from django.utils.translation import gettext as _

from relayport.console.offboarding.archive import save_tenant_data
from relayport.console.offboarding.deletion import delete_tenant
from relayport.console.tenant_import.changes import Action, RowChange, import_tenants
from relayport.console.tenant_import.sheets import Encoding, read_sheet
from relayport_tenants.audit.changes import Staff
from relayport_tenants.audit.stored import ExpiredWhileReading
from relayport_tenants.models import Tenant
from relayport_tenants.tenants import update_tenant


class Command(BaseCommand):
    help = "Import tenants from a spreadsheet; suspend, export or delete one."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_subparsers(dest="action", required=True).add_parser

        load = add("import", help="Create and update tenants from CSV or XLSX: all or nothing.")
        load.add_argument("file", type=Path)
        load.add_argument("--dry-run", action="store_true", help="only show what would change")
        load.add_argument(
            "--encoding", type=str.lower, choices=Encoding.values, default=Encoding.UTF_8.value
        )

        add("suspend", help="Refuse a tenant's calls from now on.").add_argument("slug")

        export = add("export", help="Write all of a tenant's data as a ZIP file.")
        export.add_argument("slug")
        export.add_argument("--output", required=True, metavar="FILE")

        delete = add("delete", help="Delete a suspended tenant. Its audit trail stays.")
        delete.add_argument("slug")
        delete.add_argument("--confirm", required=True, metavar="SLUG")
        delete.add_argument("--skip-export", action="store_true")

    def handle(self, *args: Any, action: str, **options: Any) -> None:
        try:
            getattr(self, f"_{action}")(Staff.at_command_line(), options)
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from error
        except (InterfaceError, OperationalError, OSError, ExpiredWhileReading) as error:
            raise CommandError(error) from error

    def _import(self, by: Staff, options: dict[str, Any]) -> None:
        with options["file"].open("rb") as file:
            sheet = read_sheet(file, options["encoding"])
        outcome = import_tenants(by, sheet, dry_run=options["dry_run"])
        if outcome.ignored_columns:
            columns = ", ".join(outcome.ignored_columns)
            self.stderr.write(_("Columns that are not imported: %(names)s") % {"names": columns})
        if outcome.has_errors:
            errors = [
                _("Row %(row)d: %(error)s") % {"row": row.row, "error": error}
                for row in outcome.rows
                for error in row.errors
            ]
            verdict = _("Nothing was imported. Rows with errors: %(error)d.") % outcome.counts
            raise CommandError("\n".join([verdict, *errors]))
        for row in outcome.rows:
            if row.action != Action.UNCHANGED:
                self.stdout.write(_describe(row))
        summary = _("New: %(create)d. Changed: %(update)d. Unchanged: %(unchanged)d.")
        self.stdout.write(summary % outcome.counts)
        if not outcome.applied:
            self.stdout.write(_("This was a dry run: nothing was saved."))

    def _suspend(self, by: Staff, options: dict[str, Any]) -> None:
        update_tenant(by, _tenant(options["slug"]), status=Tenant.Status.SUSPENDED)
        self.stdout.write(_("%(slug)s is suspended.") % options)

    def _export(self, by: Staff, options: dict[str, Any]) -> None:
        save_tenant_data(by, _tenant(options["slug"]), Path(options["output"]))
        self.stdout.write(_("Wrote %(file)s.") % {"file": options["output"]})

    def _delete(self, by: Staff, options: dict[str, Any]) -> None:
        tenant = _tenant(options["slug"])
        chain = delete_tenant(
            by, tenant, confirm=options["confirm"], skip_export=options["skip_export"]
        )
        done = _("%(slug)s is deleted. Its audit trail is chain %(chain)s.")
        self.stdout.write(done % {"slug": tenant.slug, "chain": chain.pk})


def _tenant(slug: str) -> Tenant:
    if tenant := Tenant.objects.filter(slug=slug).first():
        return tenant
    raise ValidationError(_("There is no tenant %(slug)s."), params={"slug": slug})


def _describe(row: RowChange) -> str:
    if row.before:
        details = [
            f"{name}: {was or '-'} -> {row.values[name]}" for name, was in row.before.items()
        ]
    else:
        details = [
            f"{name}: {value}" for name, value in sorted(row.values.items()) if name != "slug"
        ]
    return f"{row.action.label}  {row.slug}  {', '.join(details)}"
