from typing import Any

from django.core.management import BaseCommand

from relayport.local.data_dir import new_secrets


class Command(BaseCommand):
    help = "Print new secrets for a deployment, as the lines of a .env file."
    requires_system_checks = []

    def handle(self, **options: Any) -> None:
        for name, value in new_secrets().items():
            self.stdout.write(f"{name}={value}")
