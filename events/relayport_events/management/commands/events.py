import contextlib
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.utils.translation import gettext as _
from standardwebhooks import Webhook
from standardwebhooks.webhooks import EmptyWebhookSecretError

from relayport_events.listening import Listener


class Command(BaseCommand):
    help = "Try out events."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        listen = actions.add_parser("listen", help="Print and verify the events that arrive.")
        listen.add_argument("--port", type=int, required=True)
        listen.add_argument("--secret", required=True, help="The endpoint's whsec_ secret.")
        listen.add_argument("--host", default="127.0.0.1", help="Default: %(default)s.")

    def handle(self, *, host: str, port: int, secret: str, **options: Any) -> None:
        try:
            webhook = Webhook(secret.strip())
        except (ValueError, EmptyWebhookSecretError) as error:
            raise CommandError(_("The secret is not whsec_ followed by base64.")) from error
        try:
            listener = Listener((host, port), webhook, self.show)
        except (OSError, OverflowError) as error:
            raise CommandError(
                _("Cannot listen on %(host)s:%(port)d: %(cause)s")
                % {"host": host, "port": port, "cause": error}
            ) from error
        with listener, contextlib.suppress(KeyboardInterrupt):
            url = f"http://{host}:{listener.server_port}/"
            self.show(_("Listening on %(url)s (Ctrl-C stops it)") % {"url": url})
            listener.serve_forever()

    def show(self, line: str) -> None:
        self.stdout.write(line)
        self.stdout.flush()
