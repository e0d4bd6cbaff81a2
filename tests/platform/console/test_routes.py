"""Drives the table in `routes/`: each row is tried by every kind of staff, and by a stranger."""

import pkgutil
from importlib import import_module

import pytest
from django.db import transaction
from django.test import Client
from django.urls import get_resolver, reverse

from relayport_tenants.audit.models import AuditEntry
from tests.fixtures.calls import make_connector
from tests.fixtures.console import ApiClient, api_client, signed_in
from tests.platform.console import records, routes
from tests.tools.sources.shop import import_shop

TABLE = [
    route
    for module in pkgutil.iter_modules(routes.__path__, f"{routes.__name__}.")
    for route in import_module(module.name).ROUTES
]


def flattened(patterns):
    for each in patterns:
        yield from flattened(each.url_patterns) if hasattr(each, "url_patterns") else [each]


PATTERNS = {
    (namespace, pattern.name): pattern
    for namespace in ("relayport", "relayport-api")
    for pattern in flattened(get_resolver().namespace_dict[namespace][1].url_patterns)
    if pattern.name
}
METHODS = {"get", "post", "put", "patch", "delete"}


def methods_of(view):
    """Empty for a plain function, which does not say."""
    if actions := getattr(view, "actions", None):
        return METHODS & actions.keys()
    cls = getattr(view, "view_class", None)
    # Django's own form views take a PUT as a POST.
    offered = METHODS.intersection(getattr(cls, "http_method_names", ()))
    return {m for m in offered if hasattr(cls, m) and (m != "put" or hasattr(view, "cls"))}


def has_slug(route):
    return "slug" in PATTERNS[route.namespace, route.name].pattern.converters


def test_every_route_is_in_the_table():
    listed = {(route.namespace, route.name, route.method.lower()) for route in TABLE}
    assert {row[:2] for row in listed} == PATTERNS.keys()
    served = {(*key, m) for key, pattern in PATTERNS.items() for m in methods_of(pattern.callback)}
    assert not served - listed


class Trial:
    """One row of the table, with two tenants and whatever the row makes."""

    def __init__(self, route):
        self.route, self.is_api = route, route.namespace == "relayport-api"
        self.acme, self.globex = (make_connector(s, erp_data=False) for s in ("acme", "globex"))
        self.args = route.args(self.acme) if route.args else {}
        self.has_slug = has_slug(route)

    def client(self, role, tenants=None):
        return (api_client if self.is_api else signed_in)(role, tenants)

    @property
    def data(self):
        return self.route.data(self.acme) if callable(self.route.data) else self.route.data

    def url(self, slug="acme"):
        route = self.route
        args = {"slug": slug, **self.args} if self.has_slug else self.args
        url = reverse(f"{route.namespace}:{route.name}", kwargs=args)
        return url + (f"?tenant={slug}" if route.in_tenant else "")

    def send(self, client, slug="acme"):
        """Returns the response, and whether a change was logged. Nothing is kept."""
        route, url = self.route, self.url(slug)
        with transaction.atomic():
            data, entries = self.data, AuditEntry.objects.count()
            if self.is_api:
                response = client.request(route.method, url, data)
            else:
                response = getattr(client, route.method.lower())(url, data)
            response.body = response.getvalue()
            changed = AuditEntry.objects.count() != entries
            transaction.set_rollback(True)
        return response, changed

    def assert_refused(self, client, statuses, **options):
        response, changed = self.send(client, **options)
        assert response.status_code in statuses
        assert not changed
        return response


@pytest.fixture(params=TABLE, ids=str)
def trial(request, db, settings):
    settings.RELAYPORT_OUTBOUND_ALLOW = ["127.0.0.1"]
    return Trial(request.param)


def test_roles_and_tenant_limits(trial):
    route, only_acme = trial.route, [trial.acme.tenant]
    for who in sorted(routes.EVERYONE):
        client = trial.client("admin", only_acme) if who == "limited" else trial.client(who)
        if who not in route.allowed:
            trial.assert_refused(client, {403})
            continue
        response, _ = trial.send(client)
        expected = [route.status] if route.status else range(200, 400)
        assert response.status_code in expected, (who, response.body[:500])
        assert who != "limited" or b"globex" not in response.body

    if "stranger" in route.allowed:
        response, _ = trial.send(ApiClient("") if trial.is_api else Client())
        assert response.status_code == route.status or response.status_code < 400
    elif trial.is_api:
        trial.assert_refused(ApiClient(trial.acme.token), {401})
    else:
        assert trial.assert_refused(Client(), {302}).url.startswith("/admin/")

    outsider = trial.client("admin", [trial.globex.tenant])
    if trial.has_slug or route.of_acme:
        trial.assert_refused(outsider, {403, 404})
        if trial.has_slug and "pk" in trial.args:
            trial.assert_refused(outsider, {403, 404}, slug="globex")


def test_staff_of_one_tenant_see_its_rows_and_none_of_anothers(db, settings):
    """Both tenants have a row of every kind, so no list passes by being empty."""
    settings.RELAYPORT_OUTBOUND_ALLOW = ["127.0.0.1"]
    source = import_shop().source
    acme, globex = (make_connector(slug, erp_data=False) for slug in ("acme", "globex"))
    rows = {each.slug: records.one_of_each(each, source) for each in (acme, globex)}
    readable = [
        route
        for route in TABLE
        if route.method == "GET"
        and "limited" in route.allowed
        and (route.lists or not (route.args or route.data))
    ]
    assert {route.lists for route in readable} - {""} == rows["acme"].keys()

    faults = []
    for own, other in ((acme, globex), (globex, acme)):
        staff, key = signed_in("admin", [own.tenant]), api_client("admin", [own.tenant])
        for route in readable:
            slug = {"slug": own.slug} if has_slug(route) else {}
            url = reverse(f"{route.namespace}:{route.name}", kwargs=slug)
            client = key if route.namespace == "relayport-api" else staff
            body = client.get(url).getvalue().decode()
            if route.lists and rows[own.slug][route.lists] not in body:
                faults.append(f"{url} lacks {own.slug}'s {route.lists}")
            faults += [
                f"{url} shows {other.slug}'s {kind} to {own.slug}"
                for kind, text in rows[other.slug].items()
                if text in body
            ]
    assert faults == []


def test_every_list_refuses_a_query_parameter_that_its_reference_lacks(api, acme):
    paths = api.get("openapi.json").json()["paths"]
    for path, methods in paths.items():
        url = path.replace("{slug}", "acme").replace("{name}/callers", "orders.get/callers")
        if "get" not in methods or "{" in url:
            continue
        described = methods["get"].get("parameters", ())
        accepted = ", ".join(sorted(each["name"] for each in described if each["in"] == "query"))
        refusal = api.get(url, {"aproval_id": "apr_1"})
        assert refusal.status_code == 400, url
        [said] = refusal.json()["error"]["fields"]["aproval_id"]
        assert said.endswith(f": {accepted}." if accepted else "takes none."), url
