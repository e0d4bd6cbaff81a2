from django.urls import path

from relayport.console.api import resource
from relayport.console.unknown_writes.views import Settle, UnknownWrites, WriteList

pages = [
    path("unknown-writes/", WriteList.as_view(), name="unknown-writes"),
    path("unknown-writes/<int:pk>/", Settle.as_view(), name="unknown-write"),
]

api_routes = resource("unknown-writes", UnknownWrites, "unknown-write")
