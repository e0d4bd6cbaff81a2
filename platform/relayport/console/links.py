"""Addresses of the console's pages."""

from urllib.parse import urlencode

from django.contrib.admin.utils import quote
from django.db.models import Model
from django.urls import reverse

NAMESPACE = "relayport"


def page_url(name: str, *arguments: object) -> str:
    return reverse(f"{NAMESPACE}:{name}", args=arguments)


def admin_url(of: Model | type[Model], view: str = "", **query: object) -> str:
    """A record's page or a model's list, or else the named view of either."""
    route = f"{of._meta.app_label}_{of._meta.model_name}"
    if isinstance(of, Model):
        url = page_url(f"{route}_{view or 'change'}", quote(of.pk))
    else:
        url = page_url(f"{route}_{view or 'changelist'}")
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{url}?{urlencode(given)}" if given else url
