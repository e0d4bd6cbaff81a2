"""Columns that several lists have."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

from django.contrib import admin
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from relayport.console.links import page_url
from relayport.console.templatetags.console import ago, moment


def two_lines(main: object, detail: object) -> str:
    return format_html("{}<small>{}</small>", main, detail)


def link(url: str, text: object) -> str:
    return format_html('<a href="{}">{}</a>', url, text)


def time_column(name: str, title: Any, *, relative: bool = False) -> Callable[[Any], str]:
    """A time with its zone, or how long ago it was. Put the result in `list_display`."""

    @admin.display(description=title, ordering=name.replace(".", "__"))
    def column(row: Any) -> str:
        return (ago if relative else moment)(attrgetter(name)(row))

    column.__name__ = name
    return column


@admin.display(description=_("Tenant"))
def tenant_link(row: Any) -> str:
    return link(page_url("tenant", row.tenant.slug), row.tenant.name)
