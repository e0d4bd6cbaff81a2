from django.urls import URLPattern

from relayport.console.api import resource
from relayport.console.blocks.api import Blocks

pages: list[URLPattern] = []
api_routes = resource("tenants/<slug:slug>/blocked", Blocks, "blocked")
