from django.urls import URLPattern

from relayport.console.api import resource
from relayport.console.plans import api

pages: list[URLPattern] = []
api_routes = resource("plans", api.Plans, "plan")
