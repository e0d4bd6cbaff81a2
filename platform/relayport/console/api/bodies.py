"""Bodies are JSON both ways, whatever the headers say: `curl -d` names another type."""

from typing import Any

import orjson
from django.utils.translation import gettext as _
from rest_framework.exceptions import ParseError
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import BaseParser

from relayport.console.api.errors import BodyTooLarge
from relayport_tenants.base.encoding import decode, with_long_floats


class JsonParser(BaseParser):
    media_type = "application/json"

    def parse(self, stream: Any, media_type: Any = None, parser_context: Any = None) -> Any:
        limit = parser_context["view"].max_body_bytes
        if len(body := stream.read(limit + 1)) > limit:
            raise BodyTooLarge(_("A body may have at most %(limit)d bytes.") % {"limit": limit})
        try:
            return with_long_floats(decode(body))
        except orjson.JSONDecodeError as error:
            raise ParseError(_("The body is not JSON: %(error)s") % {"error": error}) from error


class JsonFirst(DefaultContentNegotiation):
    def select_parser(self, request: Any, parsers: Any) -> Any:
        return super().select_parser(request, parsers) or parsers[0]

    def select_renderer(self, request: Any, renderers: Any, format_suffix: Any = None) -> Any:
        return renderers[0], renderers[0].media_type
