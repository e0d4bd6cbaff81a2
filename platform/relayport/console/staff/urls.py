from django.urls import URLPattern

from relayport.console.api import resource
from relayport.console.staff import api

pages: list[URLPattern] = []
api_routes = [
    *resource("staff", api.StaffMembers, "staff"),
    *resource("api-keys", api.Keys, "api-key"),
]
