"""DRF's own renderer rounds a long number in a tool's arguments, its result or an event's data."""

from typing import Any

import orjson
from rest_framework.renderers import JSONRenderer

from relayport_tenants.base.encoding import encode, map_numbers


class ExactJsonRenderer(JSONRenderer):
    def render(self, data: Any, *args: Any, **kwargs: Any) -> bytes:
        if data is None:
            return b""
        return orjson.dumps(
            map_numbers(data, lambda number: orjson.Fragment(encode(number))),
            default=self.encoder_class().default,
            option=orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_NON_STR_KEYS,
        )
