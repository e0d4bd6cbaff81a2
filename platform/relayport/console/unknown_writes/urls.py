from django.urls import URLPattern

from relayport.console.api import resource
from relayport.console.unknown_writes.api import UnknownWrites

pages: list[URLPattern] = []
api_routes = resource("unknown-writes", UnknownWrites, "unknown-write")
