"""Every page fits what the AI reads, and following cursors gives every row once."""

import json
import random
from decimal import Decimal
from urllib.parse import urlencode

import pytest
from django.core.exceptions import ValidationError

from relayport.console.links import admin_url
from relayport_erp.models import Order, Product
from relayport_tenants.credentials.clients import create_client
from relayport_tenants.credentials.tokens import issue_token, rotate_token
from relayport_tenants.models import OAuthClient, Token
from relayport_tools.authoring.paging import sign_cursor
from relayport_tools.jobs.queue import claim_next
from relayport_tools.jobs.working import work_on
from tests.fixtures.calls import TESTER, make_connector
from tests.toolsets.lists import ROWS, RUNS

HAND_MADE = ["offsets", "keys", "remote", "numbered", "deaf", "coarse", "fixed"]


@pytest.fixture
def lister(db, settings):
    settings.RELAYPORT_TOOLSETS = [*settings.RELAYPORT_TOOLSETS, "tests.toolsets.lists"]
    RUNS.clear()
    return make_connector("acme", timezone="Asia/Shanghai")


def fill(count, seed=0, widest=400):
    chance = random.Random(seed)
    ROWS[:] = [
        {"id": number, "text": chance.choice('x界"😀') * chance.randrange(widest)}
        for number in range(count, 0, -1)
    ]
    return list(ROWS)


def text_of(answer):
    return answer.raw["result"]["content"][0]["text"]


def walk(connector, tool, most=12_000, between=lambda page: None, **arguments):
    pages = [connector.call(tool, arguments)]
    while cursor := pages[-1]["next_cursor"]:
        assert len(pages) < 500
        between(pages[-1])
        pages.append(connector.call(tool, {**arguments, "cursor": cursor}))
    for page in pages:
        is_one_row = len(page.result.get("items", ())) == 1
        assert is_one_row or len(text_of(page).encode("utf-16-le")) // 2 <= most
        assert len(text_of(page).encode()) <= 100_000
    return pages


def rows_of(pages):
    return [row for page in pages for row in page["items"]]


def test_a_hundred_orders_come_in_full_pages_that_the_ai_reads_whole(acme):
    pages = walk(acme, "orders.search", limit=100)
    numbers = [row["order_no"] for row in rows_of(pages)]
    assert len(numbers) == len(set(numbers)) == Order.objects.count()
    assert len(text_of(pages[0])) > 11_500
    assert acme.over("rest").call("orders.search", {"limit": 100}).result == pages[0].result

    roomy = acme.with_token(page_characters=100_000)
    assert len(roomy.call("orders.search", {"limit": 100})["items"]) == 100
    assert rows_of(walk(acme.with_token(page_characters=1500), "orders.search", 1500)) == rows_of(
        pages
    )


def test_paginate_cuts_its_own_page_unless_the_tool_changed_it(lister):
    skus = sorted(Product.objects.values_list("sku", flat=True))
    pages = walk(lister, "lists.products", limit=100)
    assert sorted(row["sku"] for row in rows_of(pages)) == skus
    assert len(RUNS) == len(pages) > 3
    turned = walk(lister, "lists.products", limit=100, backwards=True)
    assert sorted(row["sku"] for row in rows_of(turned)) == skus


def test_hand_made_pages_fit_and_give_every_row_once(lister):
    for seed, (count, most) in enumerate([(130, 12_000), (25, 3000), (4, 300)]):
        rows, reader = fill(count, seed), lister.with_token(page_characters=most)
        for name in HAND_MADE:
            limit = {} if name == "fixed" else {"limit": 100}
            assert rows_of(walk(reader, f"lists.{name}", most, **limit)) == rows, (name, seed)


@pytest.mark.parametrize("name", ["keys", "remote", "fixed"])
def test_rows_that_come_and_go_between_pages_cost_no_other_row(lister, name):
    limit = {} if name == "fixed" else {"limit": 50}

    def add_twenty(page):
        ROWS[:0] = [{"id": ROWS[0]["id"] + n, "text": "new"} for n in range(20, 0, -1)]

    def deal_with(page):
        ROWS[:] = [row for row in ROWS if row not in page["items"]]

    for change in (add_twenty, deal_with):
        rows = fill(150, widest=500)
        assert rows_of(walk(lister, f"lists.{name}", between=change, **limit)) == rows


def test_another_system_is_asked_once_a_page(lister):
    fill(200)
    pages = walk(lister, "lists.remote", limit=100)
    assert len(RUNS) == len(pages) > 2
    cursor = pages[0]["next_cursor"]
    assert len(lister.call("lists.remote", {"cursor": cursor, "limit": 3})["items"]) == 3
    assert lister.call("lists.remote", {"cursor": cursor[:-1]}).code == "invalid_arguments"
    assert lister.call("lists.fixed", {"cursor": cursor}).code == "invalid_arguments"


def test_a_list_with_no_cursor_loses_no_row(lister):
    rows = fill(100)
    assert lister.call("lists.top", {"limit": 100})["items"] == rows
    fill(100, widest=2000)
    assert "100 KB" in lister.call("lists.top", {"limit": 100}).message


def test_a_search_of_jobs_fits(lister):
    started = [lister.call("lists.report")["job_id"] for _ in range(12)]
    pages = walk(lister.with_token(page_characters=800), "jobs.search", 800)
    assert [row["job_id"] for row in rows_of(pages)] == started[::-1]


def run_report(connector, **arguments):
    job_id = connector.call("lists.report", arguments)["job_id"]
    work_on(claim_next())
    return job_id


@pytest.mark.parametrize("count", [3, 100, 300])
def test_a_jobs_result_fits_each_reader(lister, count):
    rows = fill(count)
    job_id = run_report(lister)
    for most in (12_000, 100_000):
        pages = walk(lister.with_token(page_characters=most), "jobs.get", most, job_id=job_id)
        assert [row for page in pages for row in page["result"]["rows"]] == rows
        assert all(page["result"]["tags"] == ["a", "b"] for page in pages)


@pytest.mark.parametrize(("count", "preface"), [(0, 9000), (20, 9000), (300, 5000), (9, 40_000)])
def test_a_result_that_is_mostly_no_list_comes_as_text(lister, count, preface):
    rows = fill(count)
    pages = walk(lister, "jobs.get", job_id=run_report(lister, preface=preface))
    text = "".join(page["result"]["json_part"] for page in pages)
    assert json.loads(text) == {"rows": rows, "preface": 'é"' * preface, "tags": ["a", "b"]}


def test_a_cursor_that_names_only_a_stored_page_goes_on(lister):
    rows = fill(300)
    job_id = run_report(lister)
    first = lister.with_token(page_characters=100_000).call("jobs.get", {"job_id": job_id})
    rest = walk(lister, "jobs.get", job_id=job_id, cursor=sign_cursor(1, job_id))
    assert [row for page in (first, *rest) for row in page["result"]["rows"]] == rows


def test_numbers_in_a_paged_result_are_exact(lister):
    row = {"iccid": 89860012345678901234, "amount": Decimal("99999999999999.99")}
    ROWS[:] = [row] * 2000
    pages = walk(lister, "jobs.get", job_id=run_report(lister))
    results = [json.loads(text_of(page), parse_float=Decimal)["result"] for page in pages]
    assert [each for result in results for each in result["rows"]] == ROWS


def test_the_size_is_a_term_that_successors_and_a_clients_tokens_keep(acme, client):
    issued = issue_token(TESTER, acme.tenant, name="small", page_characters=3000)
    assert rotate_token(TESTER, issued.token).token.page_characters == 3000
    made = create_client(TESTER, acme.tenant, name="small", page_characters=4000)
    form = {"client_id": made.client.client_id, "client_secret": made.secret}
    response = client.post(
        "/oauth/token",
        urlencode(form | {"grant_type": "client_credentials"}),
        "application/x-www-form-urlencoded",
    )
    minted = acme.holding(response.json()["access_token"])
    assert 3500 < len(text_of(minted.call("orders.search", {"limit": 100}))) <= 4000
    for wrong in (0, 100_001):
        with pytest.raises(ValidationError, match="page_characters"):
            issue_token(TESTER, acme.tenant, name="wrong", page_characters=wrong)


@pytest.mark.parametrize("kind", ["tokens", "clients"])
def test_staff_set_the_size_in_the_api_and_in_admin(acme, api, as_admin, kind):
    made = api.post(f"tenants/acme/{kind}/", {"name": "sized"}).json()
    one = f"tenants/acme/{kind}/{made['id']}/"
    assert made["page_characters"] == 12_000
    assert api.patch(one, {"page_characters": 100_001}).status_code == 400
    assert api.patch(one, {"page_characters": 100_000}).json()["page_characters"] == 100_000

    form = {"name": "sized", "scopes": "read", "rate_limit_per_minute": 60}
    page = admin_url({"tokens": Token, "clients": OAuthClient}[kind].objects.get(pk=made["id"]))
    for typed, status, stored in (("", 302, 100_000), (0, 200, 100_000), (5000, 302, 5000)):
        response = as_admin.post(page, form | {"page_characters": typed})
        assert (response.status_code, api.get(one).json()["page_characters"]) == (status, stored)
