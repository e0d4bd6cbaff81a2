from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError
from django.utils.translation import gettext as _

from relayport.local.backups import back_up
from relayport.local.data_dir import DataDir
from relayport.local.environment import add_data_dir_argument


class Command(BaseCommand):
    help = "Write the database and keys of a one-machine deployment to one file."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        add_data_dir_argument(parser)

    def handle(self, *, file: Path, data_dir: DataDir, **options: Any) -> None:
        try:
            back_up(data_dir, file)
        except OSError as error:
            raise CommandError(
                _("Cannot write %(file)s: %(reason)s") % {"file": file, "reason": error.strerror}
            ) from error
        self.stdout.write(
            _("Wrote %(file)s. It holds every key, so guard it as you do the server.")
            % {"file": file}
        )
