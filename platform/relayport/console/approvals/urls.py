from django.urls import URLPattern

from relayport.console.api import resource
from relayport.console.approvals import api

pages: list[URLPattern] = []
api_routes = resource("tenants/<slug:slug>/approvals", api.Approvals, "approval")
