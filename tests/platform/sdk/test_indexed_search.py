"""A model tool's search uses the product's indexes, though row security would lose them."""

import pytest
from django.db import connection, models

from relayport.sdk import NotFound
from relayport_tenants.scope import current_tenant
from relayport_tools.authoring.adapters import indexed_search
from tests.platform.sdk.desk import OURS, THEIRS
from tests.platform.sdk.desk.models import Comment, Ticket

ROWS = 5000
COMMENTS = {
    "tenant": "ticket__company",
    "search": ["name", "author"],
    "filters": ["author__iexact", "details__contains", "amount", "amount__gte", "ticket"],
}


def sql(statement, *parameters):
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters or None)
        return cursor.fetchall() if cursor.description else None


def rows_read():
    [[count]] = sql(
        "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables"
        " WHERE relname = 'desk_comment'"
    )
    return count


def fill(indexes):
    """Many comments of ours, and one of theirs that is like our seventh."""
    if "trgm" in str(indexes):
        if not sql("SELECT 1 FROM pg_available_extensions WHERE name = 'pg_trgm'"):
            pytest.skip("Install a Postgres with its contrib modules, for pg_trgm.")
        sql("CREATE EXTENSION IF NOT EXISTS pg_trgm")
    sql("SET CONSTRAINTS ALL IMMEDIATE")
    sql(
        "INSERT INTO desk_comment (id, ticket_id, name, author, amount, details)"
        " SELECT gen_random_uuid(), ticket, md5(n::text), 'p' || n || '@example.com', n,"
        " jsonb_build_object('order', n)"
        " FROM (SELECT %s, generate_series(1, %s) UNION ALL SELECT %s, 7) rows (ticket, n)",
        *(OURS, ROWS, THEIRS),
    )
    for index in indexes:
        sql(f"CREATE INDEX ON desk_comment USING {index}")
    sql("ANALYZE desk_comment")


@pytest.mark.parametrize(
    ("arguments", "indexes"),
    [
        ({"author__iexact": "P7@example.com"}, ["btree (upper(author))"]),
        ({"details__contains": {"order": 7}}, ["gin (details jsonb_path_ops)"]),
        ({"amount": 7}, ["btree (amount)"]),
        ({"query": "8F14E45FCEEA"}, [f"gin (upper({c}) gin_trgm_ops)" for c in COMMENTS["search"]]),
        ({"query": "8F14E45FCEEA"}, [f"gin ({c} gin_trgm_ops)" for c in COMMENTS["search"]]),
    ],
)
def test_a_search_reads_few_rows_and_shows_only_ours(add_model, arguments, indexes):
    fill(indexes)
    call = add_model(Comment, fields=["ticket", "amount"], **COMMENTS)
    before = rows_read()

    [found] = call("search", **arguments)["items"]

    assert (found["ticket"], found["amount"]) == (OURS, 7)
    assert 0 < rows_read() - before < 50
    assert call("search", query="%")["items"] == call("search", query="p_@")["items"] == []


def test_the_policy_still_decides_what_is_shown(add_model, monkeypatch):
    monkeypatch.setattr(indexed_search.TenantPath, "own", lambda self, rows, tenant: rows)
    call = add_model(Ticket, search=["name"])
    assert [item["id"] for item in call("search", query="printer")["items"]] == [OURS]


def test_pages_are_full_where_the_manager_hides_rows_and_it_runs_in_scope(add_model, monkeypatch):
    seen = set()

    class OpenOnly(models.Manager):
        def get_queryset(self):
            return models.QuerySet(Ticket).filter(status="open")

    def from_db(model, *arguments, load=Ticket.from_db, **options):
        seen.add((current_tenant().slug, Ticket._base_manager.filter(pk=THEIRS).exists()))
        return load(*arguments, **options)

    made = Ticket.objects.bulk_create(
        Ticket(company_id=7, code=f"n-{n}", name="Jam", status="closed" if n % 20 else "open")
        for n in range(100)
    )
    monkeypatch.setattr(Ticket._meta, "default_manager", OpenOnly())
    monkeypatch.setattr(Ticket, "from_db", classmethod(from_db))
    call = add_model(Ticket, search=["name"])

    pages = [call("search", query="jam", limit=2)]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(call("search", query="jam", limit=2, cursor=cursor))

    keys = [row.pk for row in made[::20]][::-1]
    assert [[i["id"] for i in page["items"]] for page in pages] == [keys[:2], keys[2:4], keys[4:]]
    assert seen == {("acme", False)}


def test_a_lookup_that_is_not_leakproof_finds_only_our_row(add_model, monkeypatch):
    monkeypatch.setattr(indexed_search, "_LEAKPROOF_TYPES", set())
    Ticket.objects.create(company_id=8, code="t-2")
    call = add_model(Ticket, lookup="code", writable=["name"], actions=["get", "update"])

    assert call("update", code="t-1", name="New")["record"] == {"code": "t-1", "name": "New"}
    assert Ticket.objects.get(name="New").pk == OURS
    with pytest.raises(NotFound):
        call("get", code="t-2")
