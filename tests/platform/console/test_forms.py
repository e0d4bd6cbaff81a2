"""Repeated and stale forms, tried on every POST in the route table."""

import re
import secrets
import threading
from base64 import urlsafe_b64decode
from concurrent.futures import ThreadPoolExecutor
from copy import copy, deepcopy

import pytest
from django.db import connection, connections, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from relayport.console import submissions
from relayport.console.links import admin_url
from relayport.console.models import Submission
from relayport.console.site import site
from relayport.console.staff import changes as staff
from relayport.console.sweeps import forget_submissions
from relayport_erp.models import Product
from relayport_tenants.audit.models import AuditEntry
from tests.fixtures.calls import make_connector
from tests.fixtures.console import make_staff, signed_in
from tests.fixtures.forms import OpenForm
from tests.fixtures.waiting import wait_until
from tests.platform.console.routes import sample_erp
from tests.platform.console.test_routes import PATTERNS, TABLE, Trial

POSTS = [route for route in TABLE if (route.namespace, route.method) == ("relayport", "POST")]
# These set a cookie or end a session, which is the same however often it is done.
SESSION_ROUTES = {"login", "logout", "language", "password_change"}
# An upload is only previewed. Its confirmation, which acts, is a route of its own.
PREVIEWS = {"tenant-import"}
FORMS = [route for route in POSTS if route.name not in SESSION_ROUTES | PREVIEWS]
READABLE = {
    route.name for route in TABLE if (route.namespace, route.method) == ("relayport", "GET")
}
WRITE = re.compile(r'(INSERT INTO|UPDATE|DELETE FROM) "(?!relayport_console_submission)')


def action_of(route):
    with transaction.atomic():
        action = (Trial(route).data or {}).get("action")
        transaction.set_rollback(True)
    return action


def test_every_form_and_action_of_a_model_admin_is_in_the_table(rf, db, settings):
    """Their views are plain functions, which do not say that they take a POST."""
    settings.RELAYPORT_OUTBOUND_ALLOW = ["127.0.0.1"]
    listed = {(r.name, action_of(r) if r.name.endswith("changelist") else None) for r in POSTS}
    listed |= {(route.name, None) for route in TABLE if not route.allowed}
    request, offered = rf.get("/"), set()
    request.user = make_staff("admin")
    for model, each in site.model_admins.items():
        prefix = f"{model._meta.app_label}_{model._meta.model_name}"
        for view in ("add", "change", "delete"):
            if getattr(each, f"needs_to_{view}"):
                offered.add((f"{prefix}_{view}", None))
        offered |= {(f"{prefix}_changelist", action) for action in each.get_actions(request)}
    assert {each for each in offered - listed if ("relayport", each[0]) in PATTERNS} == set()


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


def check_password_survives(form, page):
    names = re.findall(r'<input type="password" name="([^"]+)"', page.text)
    if names:
        texts = re.findall(r'<input type="(?:text|url|email)" name="([^"]+)"', page.text)
        again = form.send(**dict.fromkeys(texts, "\0") | dict.fromkeys(names, "typed-secret"))
        assert again.text.count('value="typed-secret"') == len(names)


@pytest.mark.parametrize("route", FORMS, ids=str)
def test_a_form_acts_once_and_undoes_nothing_when_stale(route, db, settings, monkeypatch):
    if route.name == "auth_user_remove":  # It acts only with a host's own sign-in.
        monkeypatch.setattr(staff, "SIGN_IN_APP", "not.installed")
    settings.RELAYPORT_OUTBOUND_ALLOW = ["127.0.0.1"]
    trial, client = Trial(route), signed_in("admin")
    url, data, stale = trial.url(), trial.data or {}, None
    if route.name in READABLE and "action" not in data:
        page = client.get(url, follow=True)
        stale = OpenForm(client, url, page)
        check_password_survives(stale, page)

    check_repeat(client, url, data)

    if stale:
        check_stale(stale, is_edit=route.name.endswith("_change"))


def shown_now(form):
    page = form.client.get(form.url)
    values = OpenForm(form.client, form.url, page).values if page.status_code == 200 else {}
    return {name: value for name, value in values.items() if name != "csrfmiddlewaretoken"}


def check_stale(form, *, is_edit):
    """Any form that shows other values once it has acted is one that edits."""
    shown = shown_now(form)
    changed = {name for name in shown if shown[name] != form.values.get(name, shown[name])}
    if not is_edit and not changed:
        return
    assert "_opened" in form.values
    assert shown.get("_opened") != form.values["_opened"], "The row's data must change the record."
    last = AuditEntry.objects.latest("pk").pk
    assert form.send().status_code < 500
    # Saving a connection also tests it, which changes none of its values.
    logged = AuditEntry.objects.filter(pk__gt=last).exclude(tool="connection.test")
    assert not logged.values_list("tool", "arguments_json")
    assert shown_now(form) == shown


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
