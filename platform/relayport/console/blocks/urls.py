from django.urls import path

from relayport.console.api import resource
from relayport.console.blocks.views import (
    BLOCKED,
    Block,
    BlockList,
    Blocks,
    Unblock,
)

pages = [
    path(f"{BLOCKED}/", BlockList.as_view(), name="tenant-blocked"),
    path(f"{BLOCKED}/new/", Block.as_view(), name="block"),
    path(f"{BLOCKED}/<int:pk>/remove/", Unblock.as_view(), name="unblock"),
]

api_routes = resource(BLOCKED, Blocks, "blocked")
