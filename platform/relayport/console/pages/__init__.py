"""What admin pages are built from."""

from relayport.console.navigation import page_url
from relayport.console.pages.base import Page
from relayport.console.pages.fields import (
    MomentField,
    PairsField,
    TenantField,
    TenantsField,
    WordsField,
    field_of,
)
from relayport.console.pages.forms import ActionPage, FormPage
from relayport.console.pages.lists import ListPage

__all__ = [
    "ActionPage",
    "FormPage",
    "ListPage",
    "MomentField",
    "Page",
    "PairsField",
    "TenantField",
    "TenantsField",
    "WordsField",
    "field_of",
    "page_url",
]
