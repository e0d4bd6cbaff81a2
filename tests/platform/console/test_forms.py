"""Repeated and stale forms, tried on every POST in the route table."""

import re
import secrets
import threading
from base64 import urlsafe_b64decode
from concurrent.futures import ThreadPoolExecutor
from copy import copy, deepcopy

import pytest
from django.db import connection, connections
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from relayport.console import submissions
from relayport.console.links import admin_url
from relayport.console.models import Submission
from relayport.console.site import site
from relayport.console.sweeps import forget_submissions
from relayport_erp.models import Product
from relayport_tenants.audit.models import AuditEntry
from tests.fixtures.calls import make_connector
from tests.fixtures.console import signed_in
from tests.fixtures.forms import OpenForm
from tests.fixtures.waiting import wait_until
from tests.platform.console.routes import sample_erp
from tests.platform.console.test_routes import PATTERNS, TABLE, Trial

POSTS = [route for route in TABLE if (route.namespace, route.method) == ("relayport", "POST")]
# These set a cookie or end a session, which is the same however often it is done.
SESSION_ROUTES = {"login", "logout", "language", "password_change"}
FORMS = [route for route in POSTS if route.name not in SESSION_ROUTES]
READABLE = {
    route.name for route in TABLE if (route.namespace, route.method) == ("relayport", "GET")
}
WRITE = re.compile(r'(INSERT INTO|UPDATE|DELETE FROM) "(?!relayport_console_submission)')


def test_every_form_and_action_of_a_model_admin_is_in_the_table(db):
    """Their views are plain functions, which do not say that they take a POST."""
    posted = {route.name for route in POSTS}
    missing = []
    for model, each in site.model_admins.items():
        prefix = f"{model._meta.app_label}_{model._meta.model_name}"
        views = {"add": each.needs_to_add, "change": each.needs_to_change}
        views |= {"delete": each.needs_to_delete, "changelist": each.actions}
        missing += [f"{prefix}_{view}" for view, is_offered in views.items() if is_offered]
    refused = {route.name for route in TABLE if not route.allowed}
    served = {name for _, name in PATTERNS}
    assert served.intersection(missing) - posted - refused == set()


def check_repeat(client, url, data):
    data = {"csrfmiddlewaretoken": secrets.token_hex(32), **data}
    first = client.post(url, deepcopy(data))
    first.getvalue()
    with CaptureQueriesContext(connection) as queries:
        second = client.post(url, deepcopy(data))
        second.getvalue()
    assert second.status_code == first.status_code < 400
    if first.streaming:
        return  # A download is made, and logged, each time.
    assert Submission.objects.exclude(answer=b"").exists(), "The row's data must act."
    assert [query["sql"] for query in queries if WRITE.match(query["sql"])] == []
    assert (second.get("Location"), second.content) == (first.get("Location"), first.content)


def check_password_survives(client, url, form, page):
    names = re.findall(r'<input type="password" name="([^"]+)"', page.text)
    if names:
        spoilt = {name: "\0" for name in form.values if name != "csrfmiddlewaretoken"}
        again = client.post(url, spoilt | dict.fromkeys(names, "typed-secret"))
        assert again.text.count('value="typed-secret"') == len(names)


@pytest.mark.parametrize("route", FORMS, ids=str)
def test_a_form_acts_once_and_undoes_nothing_when_stale(route, db, settings):
    settings.RELAYPORT_OUTBOUND_ALLOW = ["127.0.0.1"]
    trial, client = Trial(route), signed_in("admin")
    url, data, stale = trial.url(), trial.data or {}, None
    if route.name in READABLE and "action" not in data:
        page = client.get(url, follow=True)
        stale = OpenForm(client, url, page)
        check_password_survives(client, url, stale, page)

    check_repeat(client, url, data)

    # It is a form that edits if it shows other values by now.
    page = stale and client.get(url)
    shown = OpenForm(client, url, page).values if page and page.status_code == 200 else {}
    changed = (
        {n for n in shown.keys() & stale.values.keys() if shown[n] != stale.values[n]}
        if shown
        else set()
    )
    if route.name.endswith("_change") or any(name.endswith("_opened") for name in changed):
        assert "_opened" in stale.values
        assert shown["_opened"] != stale.values["_opened"], "The row's data must change the record."
        entries = AuditEntry.objects.count()
        assert stale.send().status_code < 500
        assert AuditEntry.objects.count() == entries
        assert OpenForm(client, url).values["_opened"] == shown["_opened"]
    elif route.name in READABLE and "_opened" not in shown:
        assert changed <= {"csrfmiddlewaretoken"}, "A form that edits must carry `_opened`."


def product_form():
    make_connector("acme", erp_data=False)
    form = OpenForm(signed_in("admin"), admin_url(Product, "add", tenant="acme"))
    form.values |= sample_erp.PRODUCT
    return form


def test_a_request_that_overtakes_its_twin_waits_for_the_same_answer(transactional_db, monkeypatch):
    form, is_waiting = product_form(), threading.Event()
    model_admin, sleep = site.get_model_admin(Product), submissions.time.sleep
    save = model_admin.save_model

    def save_late(*arguments):
        wait_until(is_waiting.is_set, 30)
        save(*arguments)

    def send(_):
        twin = copy(form)
        twin.client = Client()
        twin.client.cookies = deepcopy(form.client.cookies)
        try:
            return twin.send().status_code
        finally:
            connections.close_all()

    clock = copy(vars(submissions.time)) | {"sleep": lambda s: (is_waiting.set(), sleep(s))}
    monkeypatch.setattr(submissions, "time", type("Clock", (), clock))
    monkeypatch.setattr(model_admin, "save_model", save_late)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(send, range(2))) == [302, 302]
    assert Product.objects.count() == 1


def test_a_form_whose_answer_has_expired_does_not_act_again(db):
    form = product_form()
    form.send()
    Product.objects.all().delete()
    Submission.objects.update(created_at=timezone.now() - submissions.ANSWER_LIFETIME)
    assert form.send().status_code == 409
    forget_submissions()
    assert not Submission.objects.get().answer
    assert form.send().status_code == 409
    assert not Product.objects.exists()


def test_a_stored_answer_holds_no_readable_secret(db):
    [route] = [r for r in FORMS if re.search("api-key-issue|apikey_add", r.name)]
    trial = Trial(route)
    page = OpenForm(signed_in("admin"), trial.url()).send(**trial.data)
    secret = re.search(r"_([0-9a-f]{48})\b", page.text)[1]
    stored = bytes(Submission.objects.get().answer)
    assert secret.encode() not in stored + urlsafe_b64decode(stored)
