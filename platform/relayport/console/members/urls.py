from django.urls import URLPattern

from relayport.console.api import resource
from relayport.console.members.api import Members

pages: list[URLPattern] = []
api_routes = resource("tenants/<slug:slug>/members", Members, "member")
