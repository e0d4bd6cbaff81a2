"""Events, the endpoints that they are sent to, and each delivery."""

from django.urls import URLPattern

from relayport.console.api import resource
from relayport.console.events import api

ENDPOINTS, EVENTS = "tenants/<slug:slug>/endpoints", "tenants/<slug:slug>/events"

pages: list[URLPattern] = []
api_routes = [
    *resource("endpoints", api.AllEndpoints, "all-endpoint"),
    *resource(ENDPOINTS, api.Endpoints, "endpoint"),
    *resource(f"{ENDPOINTS}/<int:endpoint_id>/deliveries", api.Deliveries, "delivery"),
    *resource(EVENTS, api.Events, "event"),
]
