from argparse import ArgumentParser
from typing import Any

from cryptography.fernet import Fernet
from django.core.management import BaseCommand, CommandError
from django.utils.translation import gettext as _

from relayport_tenants.audit.changes import Staff
from relayport_tenants.credentials.rekeying import key_use, rekey_secrets
from relayport_tenants.secrets import ENCRYPTION_KEYS

NAMED_AT_MOST = 10


class Command(BaseCommand):
    help = "Change the key that encrypts stored secrets."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_subparsers(dest="action", required=True).add_parser
        add("new", help=f"Print {ENCRYPTION_KEYS.name} with a new key in front.")
        add("rotate", help="Encrypt every stored secret with the first key.")

    def handle(self, *, action: str, **options: Any) -> None:
        if action == "new":
            keys = [Fernet.generate_key().decode(), *ENCRYPTION_KEYS.value]
            self.stdout.write(f"{ENCRYPTION_KEYS.name}={','.join(keys)}")
        else:
            self.rotate()

    def rotate(self) -> None:
        count = rekey_secrets(Staff.at_command_line())
        self.stdout.write(_("Secrets encrypted anew: %(count)s") % {"count": count})
        use = key_use()
        if use.unreadable:
            raise CommandError(
                _("No key in %(setting)s opens these secrets; put the lost key back: %(rows)s")
                % {
                    "setting": ENCRYPTION_KEYS.name,
                    "rows": ", ".join(use.unreadable[:NAMED_AT_MOST]),
                }
            )
        if use.older:
            raise CommandError(
                _("Some process still encrypts with an older key. Restart it, then rotate again.")
            )
        self.stdout.write(_("Only the first key is needed now, except to read older backups."))
