"""Sources, their tools and connections in admin."""

import io

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command
from django.db import connection

from relayport.console.links import admin_url, page_url
from relayport.console.sources import views
from relayport_tenants.audit.models import AuditEntry
from relayport_tools.sources.connections.changes import update_connection
from relayport_tools.sources.importing import fetching
from relayport_tools.sources.importing.changes import delete_source, edit_tool, update_source
from relayport_tools.sources.models import Connection, Source, SourceTool
from tests.fixtures.calls import TESTER, make_connector
from tests.fixtures.console import api_client, signed_in
from tests.fixtures.forms import OpenForm
from tests.fixtures.receivers import Receiver
from tests.tools.sources.formats.samples import returning
from tests.tools.sources.shop import WIDGET, connect, document, import_shop, paths

NEWER = paths() | {"/gadgets": {"get": {"responses": returning(WIDGET)}}}
TICK = "widgets.get GET /{account}/widgets/{id}"


@pytest.fixture
def source(db, settings):
    settings.RELAYPORT_OUTBOUND_ALLOW = ["127.0.0.1"]
    return import_shop(include=["widgets.list"]).source


def upload(described=None):
    return SimpleUploadedFile("shop.json", document(described).content)


def add_tools(client, source):
    return OpenForm(client, client.post(admin_url(source, "add-tools")).url)


def test_an_open_source_form_changes_only_what_was_touched(as_admin, source):
    form = OpenForm(as_admin, admin_url(source))
    update_source(TESTER, source, idempotency_header="Once", sensitive=["size"])
    assert "changed after you opened" in form.send(follow=True, record_id="id").text
    source.refresh_from_db()
    assert source.idempotency_header == "Once"
    assert source.overrides == {"sensitive": ["size"], "record_id": "id"}


def test_an_open_tool_form_changes_only_what_was_touched(as_admin, source):
    tool = source.tools.get()
    form = OpenForm(as_admin, admin_url(tool))
    edit_tool(TESTER, tool, access="write", title="Widgets", job=True)
    assert form.send(title_id="Daftar").status_code == 302
    title = {"en": "Widgets", "id": "Daftar"}
    assert SourceTool.objects.get().edits == {"access": "write", "title": title, "job": True}


def test_an_open_connection_form_changes_only_what_was_touched(acme, as_admin, source, receiver):
    made = connect(acme, source, receiver.url)
    form = OpenForm(as_admin, admin_url(made))
    update_connection(TESTER, made, auth="api_key", key_name="X-Key", secret="newer")
    assert form.send(pass_actor="on").status_code == 302
    made = Connection.objects.get()
    assert (made.auth, made.key_name, made.plain("secret")) == ("api_key", "X-Key", "newer")
    assert made.pass_actor and made.fixed_names == ["account"]


def test_a_typed_secret_does_not_follow_an_unseen_move(acme, as_admin, source, receiver):
    made = connect(acme, source, receiver.url, fixed_arguments={})
    form = OpenForm(as_admin, admin_url(made))
    with Receiver() as elsewhere:
        update_connection(TESTER, made, base_url=elsewhere.url, secret="theirs")
        refusal = form.send(secret="mine")
        assert "Check that your secrets" in refusal.text and not elsewhere.requests
        assert OpenForm(as_admin, form.url, refusal).send().status_code == 302
    assert Connection.objects.get().plain("secret") == "mine"


def test_nothing_hidden_follows_a_connection_to_another_host(acme, as_admin, source, receiver):
    form = OpenForm(as_admin, admin_url(connect(acme, source, receiver.url)))
    with Receiver() as elsewhere:
        assert "again: fixed_arguments, secret." in form.send(base_url=elsewhere.url).text
        assert "again: fixed_arguments." in form.send(base_url=elsewhere.url, secret="new").text
        assert not elsewhere.requests
        moved = form.send(base_url=elsewhere.url, secret="new", fixed_arguments="account: 1")
        assert moved.status_code == 302 and elsewhere.requests


def test_a_form_error_keeps_the_typed_secret(acme, as_admin, source, receiver):
    form = OpenForm(as_admin, admin_url(Connection, "add", tenant="acme", source="shop"))
    refusal = form.send(base_url="ftp://127.0.0.1/", auth="bearer", secret="typed-once")
    assert OpenForm(as_admin, form.url, refusal).send(base_url=receiver.url).status_code == 302
    assert Connection.objects.get().plain("secret") == "typed-once"
    assert as_admin.get(form.url).url == admin_url(Connection.objects.get())


def test_a_form_error_asks_for_the_file_again(as_admin, source):
    form = OpenForm(as_admin, page_url("source-import"))
    assert "Choose the file again" in form.send(name="shop", file=upload()).text
    assert "Choose the file again" not in form.send(name="shop").text


def test_an_open_preview_does_not_undo_a_reimport_or_a_deletion(as_admin, source):
    form = add_tools(as_admin, source)
    import_shop(NEWER, include=[])
    assert "from another document meanwhile" in form.send(tick=TICK).text
    assert Source.objects.get().document == document(NEWER).content

    form = add_tools(as_admin, source)
    delete_source(TESTER, Source.objects.get())
    assert "deleted meanwhile" in form.send(tick=TICK).text
    assert not Source.objects.exists()


def test_a_slow_fetch_does_not_undo_a_reimport(api, source, monkeypatch):
    def overtaken(*arguments, **options):
        import_shop(NEWER, include=[])
        return document()

    monkeypatch.setattr(fetching, "from_url", overtaken)
    assert api.post("sources/shop/reimport/", {"url": "http://127.0.0.1/"}).status_code == 409
    import_shop(include=[])
    with pytest.raises(CommandError, match="meanwhile"):
        call_command("source", "refresh", "shop", "http://127.0.0.1/", stdout=io.StringIO())
    assert Source.objects.get().document == document(NEWER).content


def test_a_confirmation_sent_twice_shows_the_first_result(as_admin, source):
    form = add_tools(as_admin, source)
    form.send(tick=TICK)
    as_admin.cookies.pop("messages", None)
    assert "Tools added: 1." in form.send(follow=True, tick=TICK).text
    assert AuditEntry.objects.filter(tool="source.reimport").count() == 1


def test_a_reimport_marks_new_operations(api, as_admin, source, tmp_path):
    page = as_admin.post(admin_url(source, "reimport"), {"file": upload(NEWER)}, follow=True).text
    [marked] = [row for row in page.split("<tr>") if ">New<" in row]
    assert "GET /gadgets" in marked and "widgets.get" in page

    body = {"document": document(NEWER).content.decode(), "dry_run": True}
    assert api.post("sources/shop/reimport/", body).json()["new_operations"] == ["GET /gadgets"]
    (file := tmp_path / "shop.json").write_text(body["document"])
    call_command("source", "refresh", "shop", str(file), stdout=(out := io.StringIO()))
    assert "GET /gadgets  (New, " in out.getvalue() and "widgets.get" not in out.getvalue()


def test_limited_staff_do_not_learn_of_anothers_source(acme, source, receiver):
    globex = make_connector("globex", erp_data=False)
    connect(globex, source, receiver.url)
    staff, key = signed_in("admin", [acme.tenant]), api_client("admin", [acme.tenant])
    add = admin_url(Connection, "add", tenant="acme")
    pages = [admin_url(Connection), admin_url(Connection, tenant="acme"), add]
    assert not any("shop" in staff.get(url).text for url in pages)
    staff.post(f"{add}&source=shop", {"base_url": receiver.url, "auth": "none"})
    hidden, missing = (
        key.post("tenants/acme/connections/", {"source": name, "base_url": receiver.url})
        for name in ("shop", "none")
    )
    assert hidden.status_code == 400 and hidden.text.replace("shop", "none") == missing.text
    assert not acme.tenant.connections.exists()

    of_both = signed_in("admin", [acme.tenant, globex.tenant])
    assert all("shop" in of_both.get(url).text for url in pages)


@pytest.mark.django_db(transaction=True)
def test_no_transaction_is_open_while_an_upstream_answers(acme, as_admin, source, monkeypatch):
    seen = []

    def watched(result):
        return lambda *arguments, **options: seen.append(connection.in_atomic_block) or result()

    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)
    monkeypatch.setattr(views, "probe_connection", watched(Connection.objects.get))
    monkeypatch.setattr(fetching, "from_url", watched(document))
    url = "http://127.0.0.1/"
    OpenForm(as_admin, admin_url(Connection, "add", tenant="acme")).send(base_url=url)
    made = Connection.objects.get()
    OpenForm(as_admin, admin_url(made)).send(pass_actor="on")
    as_admin.post(admin_url(made, "test"))
    OpenForm(as_admin, admin_url(source, "reimport")).send(url=url)
    OpenForm(as_admin, page_url("source-import")).send(name="other", url=url)
    assert seen == [False] * 5
