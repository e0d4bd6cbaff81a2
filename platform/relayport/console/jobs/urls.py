from django.urls import URLPattern

from relayport.console.api import resource
from relayport.console.jobs import api

pages: list[URLPattern] = []
api_routes = [
    *resource("jobs", api.AllJobs, "all-job"),
    *resource("tenants/<slug:slug>/jobs", api.Jobs, "job"),
]
