"""What a subject adds to the console. Each module of `subjects/` names one as `subject`."""

import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.urls import URLPattern, URLResolver
from django.utils.translation import gettext_lazy as _

from relayport.console.access import Access, Can
from relayport_tenants.models import Tenant

SECTIONS = {
    "main": "",
    "catalogue": _("Catalogue"),
    "activity": _("Activity"),
    "audit": _("Audit"),
    "settings": _("Settings"),
}


@dataclass(frozen=True)
class Link:
    title: Any
    url_name: str
    # A Material Symbols name.
    icon: str = ""
    needs: Can = Can.VIEW
    order: int = 50
    # In the sidebar: a key of `SECTIONS`.
    section: str = "main"
    query: str = ""


@dataclass(frozen=True)
class Panel:
    """A card on a tenant's overview. Its template also gets `tenant` and `can`."""

    template: str
    # Returning None leaves the panel out.
    context: Callable[[Access, Tenant], dict[str, Any] | None]
    needs: Can = Can.VIEW
    order: int = 50
    wide: bool = False


@dataclass(frozen=True)
class Subject:
    # Under admin/, for signed-in staff.
    pages: Sequence[URLPattern] = ()
    # Under admin/, for anyone.
    open_pages: Sequence[URLPattern] = ()
    # Under api/v1/.
    api: Sequence[URLPattern] = ()
    # Beside admin/ and in no namespace, for libraries that reverse their own names.
    other_urls: Sequence[URLPattern | URLResolver] = ()

    sidebar: Sequence[Link] = ()
    account_links: Sequence[Link] = ()
    tenant_list_actions: Sequence[Link] = ()
    # The routes of these two take the tenant's `slug`.
    tenant_tabs: Sequence[Link] = ()
    tenant_actions: Sequence[Link] = ()
    tenant_panels: Sequence[Panel] = ()

    # Asked before each page. One that returns a response stands in for the page.
    gates: Sequence[Callable[[HttpRequest], HttpResponseBase | None]] = ()


@cache
def subjects() -> list[Subject]:
    package = import_module("relayport.console.subjects")
    found = pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    return [import_module(module.name).subject for module in found]


def gathered(part: str) -> list[Any]:
    """One field of `Subject`, from all subjects."""
    return [item for subject in subjects() for item in getattr(subject, part)]


def offered(part: str, access: Access) -> list[Any]:
    """The links or panels that this person may use, in order."""
    return sorted((i for i in gathered(part) if access.can(i.needs)), key=lambda i: i.order)
