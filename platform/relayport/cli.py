"""The entry point behind both `relayport` and `python manage.py`."""

import os
import sys

from django.core.management import execute_from_command_line


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "relayport.settings.offline")
    execute_from_command_line(sys.argv)
