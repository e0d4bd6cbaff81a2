from typing import Any

from django.core.management import BaseCommand, CommandError
from django.utils.translation import gettext as _

from relayport.server.database.schema import pending_migrations
from relayport_tools.recovery.restoring import hold_unfinished_writes


class Command(BaseCommand):
    help = (
        "Hold the unfinished writes to other systems in a restored database, so that none is "
        "sent twice. Run it after migrate, before any server, worker or sweeper starts."
    )

    def handle(self, **options: Any) -> None:
        if pending_migrations():
            raise CommandError(_("Run `migrate` first, and start nothing in between."))
        self.stdout.write(
            _("Writes to other systems that are held until you settle them in admin: %(count)d")
            % {"count": hold_unfinished_writes()}
        )
