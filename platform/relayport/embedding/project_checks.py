"""System checks that name what a host project lacks."""

from collections.abc import Callable, Iterator
from typing import Any

from celery import current_app
from django.apps import apps
from django.conf import settings
from django.core import checks
from django.core.checks import CheckMessage, Error, Warning
from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS, connection, router
from django.urls import NoReverseMatch, get_script_prefix, is_valid_path, resolve, reverse
from django.utils.module_loading import import_string
from django.utils.translation import gettext as _

from relayport import APPS, LIBRARY_APPS
from relayport.embedding.apps import is_hosted
from relayport.embedding.login_page import login_url
from relayport_tenants.audit.keys import AUDIT_KEY, trusted_keys
from relayport_tenants.base.conf import REDIS_URL
from relayport_tenants.base.redis_client import connection_options
from relayport_tenants.models import Tenant
from relayport_tenants.secrets import ENCRYPTION_KEYS, encrypt
from relayport_tools.authoring.adapters.models import reached_models
from relayport_tools.catalogue.registry import TOOLSETS
from relayport_tools.pipeline.permissions import PERMISSION_HOOK

Findings = Iterator[CheckMessage]

NEW_KEY = "openssl rand -base64 32 | tr +/ -_"
INCLUDE = 'path("relayport/", include("relayport.urls"))'
WELL_KNOWN_INCLUDE = 'path("", include("relayport.well_known_urls"))'
# What the console needs besides our own apps. Django's admin checks its middleware itself.
DJANGO_APPS = ("django.contrib.admin", "django.contrib.staticfiles")


def _check(find: Callable[[], Findings]) -> Callable[[], Findings]:
    def run(**kwargs: Any) -> list[CheckMessage]:
        return list(find()) if is_hosted() else []

    checks.register(run, "relayport")
    return find


@_check
def installed_apps() -> Findings:
    needed = (*APPS, *LIBRARY_APPS, *DJANGO_APPS)
    if missing := [name for name in needed if not apps.is_installed(name)]:
        yield Error(
            _("INSTALLED_APPS lacks %(names)s.") % {"names": ", ".join(missing)},
            hint=_("relayport.with_apps(INSTALLED_APPS) adds all but those of Django itself."),
            id="relayport.E002",
        )


@_check
def database() -> Findings:
    if connection.vendor != "postgresql":
        yield Error(
            _("Relayport needs PostgreSQL as the default database, for its row-level security."),
            id="relayport.E003",
        )
    if "assume_role" in connection.settings_dict["OPTIONS"]:
        yield Error(
            _("Relayport switches roles itself, and cannot return to the one in assume_role."),
            hint=_("Sign in to Postgres as that role, or as a member that inherits from it."),
            id="relayport.E003",
        )
    for model in reached_models | {Tenant}:
        if {router.db_for_read(model), router.db_for_write(model)} != {DEFAULT_DB_ALIAS}:
            yield Warning(
                _("A router sends this model to another database, where no tenant scope holds."),
                hint=_("Answer 'default' for Relayport's apps, and inside any atomic block."),
                obj=model,
                id="relayport.W002",
            )


@_check
def time_zones() -> Findings:
    if not settings.USE_TZ:
        yield Error(_("Relayport needs USE_TZ = True."), id="relayport.E004")


@_check
def keys() -> Findings:
    for setting, use in ((ENCRYPTION_KEYS, lambda: encrypt("")), (AUDIT_KEY, trusted_keys)):
        try:
            if not setting.value:
                raise ImproperlyConfigured(_("%(name)s is not set.") % {"name": setting.name})
            use()
        except ImproperlyConfigured as error:
            hint = _("Make a key with: %(command)s") % {"command": NEW_KEY}
            yield Error(str(error), hint=hint, id="relayport.E005")


@_check
def urls() -> Findings:
    hint = _("Add %(line)s to urlpatterns, above any pattern that catches everything.")
    try:
        routes = {
            "relayport-mcp": reverse("relayport-mcp", kwargs={"tenant": "acme"}),
            "relayport:login": reverse("relayport:login"),
        }
    except NoReverseMatch:
        message = _("Relayport's URLs are not included, or are included under a namespace.")
        yield Error(message, hint=hint % {"line": INCLUDE}, id="relayport.E006")
        return
    for name, path in routes.items():
        if resolve("/" + path.removeprefix(get_script_prefix())).view_name != name:
            message = _("Another URL pattern answers %(path)s.") % {"path": path}
            yield Error(message, hint=hint % {"line": INCLUDE}, id="relayport.E006")


@_check
def well_known_urls() -> Findings:
    path = "/.well-known/oauth-protected-resource/t/acme/mcp"
    if not (match := is_valid_path(path)) or match.view_name != "relayport-resource-metadata":
        hint = _("Add %(line)s to urlpatterns, above any pattern that catches everything.")
        yield Warning(
            _("MCP clients cannot discover how to sign in, since /.well-known/ is not served."),
            hint=hint % {"line": WELL_KNOWN_INCLUDE},
            id="relayport.W021",
        )


@_check
def sign_in() -> Findings:
    if not login_url():
        yield Error(
            _("The project has no sign-in page to which the console could send staff."),
            hint=_("Set LOGIN_URL, or include Django's admin in urlpatterns."),
            id="relayport.E008",
        )


@_check
def permission_hook() -> Findings:
    try:
        if PERMISSION_HOOK.value:
            import_string(PERMISSION_HOOK.value)
    except ImportError as error:
        yield Error(f"{PERMISSION_HOOK.name}: {error}", id="relayport.E007")


@_check
def toolsets() -> Findings:
    if not TOOLSETS.value:
        yield Warning(
            _("%(name)s names no module, so there are no Python tools.") % {"name": TOOLSETS.name},
            hint=_("`manage.py new NAME` writes a toolset to start from."),
            id="relayport.W003",
        )


@_check
def services() -> Findings:
    if not REDIS_URL.value:
        yield Warning(
            _("REDIS_URL is not set, so each process counts rate limits by itself."),
            id="relayport.W004",
        )
    else:
        try:
            connection_options(REDIS_URL.value)
        except ImproperlyConfigured as error:
            hint = _("It is for rate limits, and need not be the same as Celery's broker.")
            yield Error(str(error), hint=hint, id="relayport.E020")
    if not current_app.conf.broker_url:
        yield Warning(
            _("No Celery app with a broker is loaded, so jobs and events will wait for ever."),
            hint=_("Import your Celery app in the project's __init__.py."),
            id="relayport.W005",
        )
    elif _trusts_any_certificate(current_app.conf):
        yield Warning(
            _("Celery accepts any certificate from this Redis."),
            hint=_("Add ?ssl_cert_reqs=required to the broker's URL."),
            id="relayport.W020",
        )


def _trusts_any_certificate(celery: Any) -> bool:
    """That is Celery's default for rediss:// with no TLS option at all."""
    url = str(celery.broker_url)
    return url.startswith("rediss://") and "ssl_" not in url and not celery.broker_use_ssl
