"""Checks the admins on the console's site, which may be registered only when the URLs load."""

from typing import Any

from django.conf import settings
from django.contrib.admin.sites import all_sites
from django.core import checks
from django.urls import get_resolver

from relayport.console.links import NAMESPACE


@checks.register(checks.Tags.admin, checks.Tags.urls)
def check_console(app_configs: Any = None, **kwargs: Any) -> list[checks.CheckMessage]:
    if getattr(settings, "ROOT_URLCONF", None):
        get_resolver().url_patterns  # noqa: B018
    sites: list[Any] = [site for site in all_sites if site.name == NAMESPACE]
    return [problem for site in sites for problem in site.check_admins(app_configs)]
