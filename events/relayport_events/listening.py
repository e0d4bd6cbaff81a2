"""A receiver for people who are trying events out."""

from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from django.utils.translation import gettext as _
from standardwebhooks import Webhook, WebhookVerificationError

MAX_BODY_BYTES = 1024 * 1024


class Listener(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(
        self, address: tuple[str, int], webhook: Webhook, show: Callable[[str], None]
    ) -> None:
        super().__init__(address, _Handler)
        self.webhook, self.show = webhook, show


class _Handler(BaseHTTPRequestHandler):
    server: Listener
    timeout = 30

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) > MAX_BODY_BYTES:
            cause = _("no Content-Length, or a body over 1 MB")
            self.answer(HTTPStatus.BAD_REQUEST, _("REFUSED (%(cause)s)") % {"cause": cause})
            return
        body = self.rfile.read(int(length))
        text = body.decode(errors="replace")
        try:
            self.server.webhook.verify(body, dict(self.headers), json_parse=False)
        except WebhookVerificationError as error:
            refusal = _("REFUSED (%(cause)s)") % {"cause": error}
            self.answer(HTTPStatus.UNAUTHORIZED, f"{refusal} {text}")
        else:
            self.answer(HTTPStatus.NO_CONTENT, _("verified %(event)s") % {"event": text})

    def answer(self, status: HTTPStatus, line: str) -> None:
        # Escape control characters, which would otherwise drive the terminal.
        self.server.show("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line))
        self.send_response(status)
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass
