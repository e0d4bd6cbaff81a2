"""Drives the table in `routes/`: each row is tried by every kind of member, and by outsiders."""

import pkgutil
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
    return SimpleNamespace(acme=acme, tenant=acme.tenant, other=other, **people)


def visit(world, route, role, slug="acme", client=None):
    """The answer, and whether it wrote to the log. Whatever it did is undone."""
    with transaction.atomic():
        world.visitor = getattr(world, role, world.owner)
        if role == "staff":
            client = signed_in()
        elif role == "stranger":
            client = Client()
        else:
            member = world.other if role == "other owner" else world.visitor
            client = client or signed_in_member(member)
        url = portal_url(route.name, slug, *(route.args(world) if route.args else ()))
        data = route.data(world) if callable(route.data) else route.data
        entries = AuditEntry.objects.count()
        response = getattr(client, route.method.lower())(url, data)
        has_acted = AuditEntry.objects.count() != entries
        transaction.set_rollback(True)
    return response, has_acted


@pytest.mark.parametrize("route", TABLE, ids=str)
def test_who_may_use_it(world, route):
    for role in sorted(routes.ALLOWED["anyone"]):
        response, has_acted = visit(world, route, role)
        status, location = response.status_code, response.get("Location", "")
        is_turned_away = location.startswith("/portal/acme/sign-in/")
        assert response["X-Frame-Options"] == "DENY", role
        assert "no-store" in response["Cache-Control"], role
        if role in routes.ALLOWED[route.needs]:
            assert status == route.status if route.status else status < 400, role
            assert is_turned_away == (route.name == "sign-out"), role
        elif role in routes.ALLOWED["member"]:
            assert (status, has_acted) == (route.refusal, False), role
        else:
            assert (is_turned_away, has_acted) == (True, False), role

    if route.args:
        response, has_acted = visit(world, route, "other owner", slug="globex")
        assert (response.status_code, has_acted) == (404, False)

    if route.method == "POST":
        elsewhere = Client(enforce_csrf_checks=True)
        elsewhere.cookies = signed_in_member(world.owner).cookies
        response, has_acted = visit(world, route, "owner", client=elsewhere)
        assert (response.status_code, has_acted) == (403, False)
