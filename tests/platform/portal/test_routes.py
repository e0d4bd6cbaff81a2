"""Drives the table in `routes/`: each row is tried by every kind of member, and by outsiders."""

import pkgutil
from contextlib import contextmanager
from copy import deepcopy
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.db import transaction
from django.test import Client

from relayport.portal import urls
from relayport.portal.links import portal_url
from relayport_tenants.audit.models import AuditEntry
from tests.fixtures.calls import make_connector
from tests.fixtures.console import signed_in
from tests.fixtures.members import make_member
from tests.fixtures.portal import signed_in_member
from tests.platform.portal import routes

TABLE = [
    route
    for module in pkgutil.iter_modules(routes.__path__, f"{routes.__name__}.")
    for route in import_module(module.name).ROUTES
]
OUR_GUARDS = ("CsrfViewMiddleware", "XFrameOptionsMiddleware")


def test_every_route_is_in_the_table():
    assert {route.name for route in TABLE} == {pattern.name for pattern in urls.pages}
    served = {
        (pattern.name, method.upper())
        for pattern in urls.pages
        if (view := getattr(pattern.callback, "view_class", None))
        for method in ("get", "post", "put", "patch", "delete")
        if hasattr(view, method) and method in view.http_method_names
    }
    assert not served - {(route.name, route.method) for route in TABLE}


@pytest.fixture
def world(acme, settings):
    """As in a host project, none of whose middleware guards our pages."""
    settings.MIDDLEWARE = [each for each in settings.MIDDLEWARE if not each.endswith(OUR_GUARDS)]
    people = {each: make_member(acme, f"u_{each}", each) for each in routes.ALLOWED["member"]}
    other = make_member(make_connector("globex", erp_data=False), "u_owner", "owner")
    browsers = {role: signed_in_member(member) for role, member in people.items()}
    browsers |= {"other owner": signed_in_member(other), "staff": signed_in(), "stranger": Client()}
    return SimpleNamespace(acme=acme, tenant=acme.tenant, browsers=browsers, **people)


@contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def visit(world, route, role, slug="acme", *, from_elsewhere=False):
    """The answer, and whether it wrote to the log."""
    browser = world.browsers[role]
    browser.handler.enforce_csrf_checks = from_elsewhere
    world.visitor, cookies = getattr(world, role, world.owner), deepcopy(browser.cookies)
    with undone():
        url = portal_url(route.name, slug, *(route.args(world) if route.args else ()))
        data = route.data(world) if callable(route.data) else route.data
        entries = AuditEntry.objects.count()
        response = getattr(browser, route.method.lower())(url, data)
        has_acted = AuditEntry.objects.count() != entries
    browser.cookies = cookies
    return response, has_acted


def test_who_may_use_each_route(world):
    """One test, since making the world costs more than trying a route."""
    for route in TABLE:
        for role in sorted(routes.ALLOWED["anyone"]):
            check_visit(world, route, role)
        if route.args:
            response, has_acted = visit(world, route, "other owner", slug="globex")
            assert (response.status_code, has_acted) == (404, False), str(route)
        if route.method == "POST":
            response, has_acted = visit(world, route, "owner", from_elsewhere=True)
            assert (response.status_code, has_acted) == (403, False), str(route)


def check_visit(world, route, role):
    response, has_acted = visit(world, route, role)
    status, case = response.status_code, f"{route}, tried by {role}"
    is_turned_away = response.get("Location", "").startswith("/portal/acme/sign-in/")
    assert response["X-Frame-Options"] == "DENY", case
    assert "no-store" in response["Cache-Control"], case
    if role in routes.ALLOWED[route.needs]:
        assert status == route.status if route.status else status < 400, case
        assert is_turned_away == (route.name == "sign-out"), case
    elif role in routes.ALLOWED["member"]:
        assert (status, has_acted) == (route.refusal, False), case
    else:
        assert (is_turned_away, has_acted) == (True, False), case
