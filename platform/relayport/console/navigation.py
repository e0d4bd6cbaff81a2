"""Turns the subjects' links into menus for one request."""

from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest
from django.urls import reverse

from relayport.console.access import Access
from relayport.console.subject import SECTIONS, Link, offered

NAMESPACE = "relayport"


def page_url(name: str, *arguments: object) -> str:
    return reverse(f"{NAMESPACE}:{name}", args=arguments)


@dataclass
class MenuItem:
    link: Link
    url: str
    active: bool = False


def menu(part: str, request: HttpRequest, access: Access, *arguments: object) -> list[MenuItem]:
    """The item whose URL shares most with the request's is the active one."""
    items = [
        MenuItem(link, page_url(link.url_name, *arguments) + (link.query and f"?{link.query}"))
        for link in offered(part, access)
    ]
    above = [item for item in items if request.get_full_path().startswith(item.url)]
    if above:
        nearest = max(above, key=lambda item: len(item.url))
        nearest.active = nearest.link.url_name != "index" or nearest.url == request.path
    return items


def sidebar(request: HttpRequest, access: Access) -> list[tuple[Any, list[MenuItem]]]:
    items = menu("sidebar", request, access)
    return [
        (title, members)
        for key, title in SECTIONS.items()
        if (members := [item for item in items if item.link.section == key])
    ]
