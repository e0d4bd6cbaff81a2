from argparse import ArgumentParser
from pathlib import Path
from shlex import quote
from typing import Any

from django.core.management import BaseCommand, CommandError
from django.utils.translation import gettext as _

from relayport.local.backups import restore
from relayport.local.data_dir import DataDir
from relayport.local.environment import add_data_dir_argument


class Command(BaseCommand):
    help = "Rebuild a one-machine deployment from a backup, in an empty folder."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        add_data_dir_argument(parser)

    def handle(self, *, file: Path, data_dir: DataDir, **options: Any) -> None:
        try:
            restore(file, data_dir)
        except OSError as error:
            raise CommandError(error) from error
        self.stdout.write(
            _("Restored. Start it with: relayport up --data-dir %(folder)s")
            % {"folder": quote(str(data_dir.path))}
        )
