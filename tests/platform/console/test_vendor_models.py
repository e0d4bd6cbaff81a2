"""A vendor's models in the console. The help desk stands for a host's, with external ids."""

from datetime import UTC, datetime
from types import ModuleType, SimpleNamespace

import orjson
import pytest
from django.contrib import admin
from django.core import checks
from django.urls import path

import relayport.admin
from relayport.admin import TenantModelAdmin, site
from relayport.console import urls
from relayport.console.links import admin_url
from relayport.console.vendor_models.ownership import owner_of
from relayport_erp.models import Order, Product
from relayport_events.models import Endpoint
from relayport_tenants.audit.models import AuditEntry
from tests.fixtures.calls import make_connector
from tests.fixtures.console import signed_in
from tests.fixtures.forms import OpenForm
from tests.platform.console.routes import sample_erp
from tests.platform.sdk.desk.models import Comment, Company, Label, Ticket, Unopened

DUE = datetime(2026, 5, 1, 9, 30, 45, 123, UTC)


class Comments(admin.TabularInline):
    model, fields, extra = Comment, ["name"], 1


class Tickets(TenantModelAdmin):
    tenant_field, sensitive_fields = "company", ["door_code"]
    list_display, list_editable = ["code", "name", "status"], ["status"]
    list_filter = ["labels", "company__name", ("company", admin.RelatedFieldListFilter)]
    fields = ["company", "name", "code", "status", "due_at", "door_code", "labels", "owner"]
    search_fields, autocomplete_fields, date_hierarchy = ["name"], ["labels"], "due_at"
    inlines, actions = [Comments], ["close"]

    def close(self, request, rows):
        rows.update(status="closed")


class Labels(TenantModelAdmin):
    tenant_field, search_fields = "company", ["name"]

    def get_queryset(self, request):
        return Label.objects.all()


class AllComments(TenantModelAdmin):
    tenant_field, fields, raw_id_fields = "ticket__company", ["name", "ticket"], ["ticket"]


@pytest.fixture
def desk(db, settings, monkeypatch):
    monkeypatch.setattr(site, "_registry", dict(site._registry))
    for model, kind in {Ticket: Tickets, Label: Labels, Comment: AllComments}.items():
        site.register(model, kind)
    site.register(Unopened)
    settings.ROOT_URLCONF = routes = ModuleType("desk_urls")
    routes.urlpatterns = [path("admin/", site.urls), *urls.urlpatterns[:-2], urls.urlpatterns[-1]]
    made = []
    for slug in ("acme", "globex"):
        company = Company.objects.create(name=f"{slug} company")
        tenant = make_connector(slug, erp_data=False, external_id=str(company.pk)).tenant
        label = Label.objects.create(company=company, name=f"{slug} label")
        ticket = Ticket.objects.create(company=company, name=f"{slug} ticket", code="a", due_at=DUE)
        ticket.labels.add(label)
        comment = Comment.objects.create(ticket=ticket, name=f"{slug} comment")
        made.append(SimpleNamespace(tenant=tenant, label=label, ticket=ticket, comment=comment))
    return *made, signed_in("admin", [made[0].tenant])


def logged(action):
    return [orjson.loads(e.arguments_json) for e in AuditEntry.objects.filter(tool=action)]


def test_the_public_names_are_as_pinned():
    assert relayport.admin.__all__ == ["TenantModelAdmin", "site"]
    assert issubclass(TenantModelAdmin, admin.ModelAdmin)
    assert (TenantModelAdmin.tenant_field, TenantModelAdmin.sensitive_fields) == ("tenant", ())


def test_no_page_shows_another_tenants_rows(desk):
    ours, theirs, staff = desk
    lookup = "/admin/autocomplete/?app_label=desk&model_name=ticket&field_name=labels"
    shown = {
        admin_url(Ticket): "acme company",
        admin_url(Label): "acme label",
        admin_url(Comment): "acme comment",
        admin_url(Ticket, "add", tenant="acme"): "acme company",
        admin_url(ours.ticket): "acme comment",
        lookup: "acme label",
    }
    for url, text in shown.items():
        page = staff.get(url).text
        assert text in page and "globex" not in page, url
    for row in (theirs.ticket, theirs.label, theirs.comment):
        assert staff.get(admin_url(row)).status_code == 404
    everyones = signed_in("admin")
    assert "globex" in everyones.get(admin_url(Ticket)).text
    for url in (admin_url(ours.ticket), admin_url(Ticket, tenant="acme"), f"{lookup}&tenant=acme"):
        assert "globex" not in everyones.get(url).text, url
    assert everyones.user.username not in staff.get(admin_url(ours.ticket)).text
    assert "acme ticket" not in staff.get(admin_url(Ticket, q="nothing")).text


def test_no_form_takes_another_tenants_rows(desk):
    ours, theirs, staff = desk
    for client in (staff, signed_in("admin")):
        for row, change in [
            (ours.ticket, {"labels": theirs.label.pk}),
            (ours.ticket, {"labels": "not a key"}),
            (ours.comment, {"ticket": theirs.ticket.pk}),
        ]:
            refusal = OpenForm(client, admin_url(row)).send(**change)
            assert refusal.context["errors"] and "globex" not in refusal.text
    foreign = {"comment_set-0-id": theirs.comment.pk, "comment_set-0-name": "taken"}
    OpenForm(staff, admin_url(ours.ticket)).send(company=theirs.ticket.company_id, **foreign)
    edit = {"form-0-id": theirs.ticket.pk, "form-0-status": "closed", "_save": ""}
    OpenForm(staff, admin_url(Ticket)).send(**edit)
    assert not Comment.objects.filter(name="taken").exists()
    assert Ticket.objects.filter(company=ours.ticket.company, status="open").count() == 1
    assert not Ticket.objects.filter(status="closed").exists()


def test_a_new_row_gets_its_tenant_and_is_unique_within_it(desk):
    ours, _, staff = desk
    form = OpenForm(staff, admin_url(Ticket, "add", tenant="acme"))
    assert "already exists" in form.send(name="New", code="a").text
    inline = {"comment_set-0-name": "First"}
    assert form.send(name="New", code="b", door_code="4711-x", **inline).status_code == 302
    assert Comment.objects.get(name="First").ticket.company == ours.ticket.company
    assert logged("desk.ticket.create")[0]["after"]["door_code"] == "[hidden]"
    assert len(logged("desk.comment.create")) == 1

    form = OpenForm(staff, admin_url(Product, "add", tenant="acme"))
    assert form.send(**sample_erp.PRODUCT).status_code == 302
    assert "already exists" in form.send(**sample_erp.PRODUCT | {"sku": "b-2"}).text
    assert Product.objects.get().tenant == ours.tenant


def test_stale_forms_inlines_and_lists_save_only_what_was_touched(desk):
    ours, _, staff = desk
    leaving = Comment.objects.create(ticket=ours.ticket, name="Leaving")
    form, rows = OpenForm(staff, admin_url(ours.ticket)), OpenForm(staff, admin_url(Ticket))
    leaving.delete()
    Ticket.objects.update(status="closed")
    Comment.objects.update(name="Newer")
    assert form.send(name="Mine").status_code == rows.send(_save="").status_code == 302
    ours.ticket.refresh_from_db()
    assert (ours.ticket.name, ours.ticket.status, ours.ticket.due_at) == ("Mine", "closed", DUE)
    assert [each.name for each in ours.ticket.comment_set.all()] == ["Newer"]
    rows = OpenForm(staff, admin_url(Ticket))
    assert rows.send(_save="", **{"form-0-status": "odd"}).context["cl"].formset.errors
    rows.send(_save="", **{"form-0-status": "open"})
    assert sorted(str(each["after"]) for each in logged("desk.ticket.update")) == [
        "{'name': 'Mine'}",
        "{'status': 'open'}",
    ]


def test_only_admins_run_actions_and_what_they_change_is_logged(desk):
    ours, theirs, staff = desk
    data = {"action": "close", "index": 0, "_selected_action": [ours.ticket.pk, theirs.ticket.pk]}
    reader = signed_in("support")
    reader.post(admin_url(Ticket), data)
    assert "acme comment" in reader.get(admin_url(ours.ticket)).text
    assert not Ticket.objects.filter(status="closed").exists()
    staff.post(admin_url(Ticket), data)
    assert Ticket.objects.get(status="closed") == ours.ticket
    [entry] = AuditEntry.objects.filter(tool="desk.ticket.update")
    assert (entry.tenant, entry.record_id) == (ours.tenant, str(ours.ticket.pk))


def test_a_deletion_shows_and_logs_its_cascade(desk):
    ours, _, staff = desk
    ticked = {"action": "delete_selected", "index": 0, "_selected_action": ours.ticket.pk}
    asked = staff.post(admin_url(Ticket), ticked)
    for page in (asked, staff.get(admin_url(ours.ticket, "delete"))):
        assert "Delete acme ticket?" in page.text
        assert "Comments</dt><dd>1" in page.text
    OpenForm(staff, admin_url(Ticket), asked).send()
    assert len(logged("desk.ticket.delete")) == len(logged("desk.comment.delete")) == 1
    assert Ticket.objects.count() == 1


def test_a_plain_model_admin_fails_a_check_and_gets_no_page(desk):
    [problem] = checks.run_checks(tags=["admin"])
    assert (problem.obj, problem.id) == (Unopened, "relayport.E030")
    assert "TenantModelAdmin" in problem.msg
    assert desk[2].get("/admin/desk/unopened/").status_code == 404
    assert [each.id for each in TenantModelAdmin(Label, site).check()] == ["relayport.E031"]


def test_correcting_a_line_of_a_sample_order_changes_its_total(as_admin):
    order = sample_erp.order(make_connector("acme", erp_data=False))
    OpenForm(as_admin, admin_url(order)).send(**{"lines-0-unit_price": "5"})
    assert Order.objects.get().total == 15
    assert logged("relayport_erp.order.update")[0]["after"] == {"total": "15.00"}


def test_a_console_model_whose_admin_names_no_tenant_is_owned_by_its_foreign_key(monkeypatch):
    """As a host's user model is, which the staff list registers."""
    monkeypatch.setattr(site.get_model_admin(Endpoint), "tenant_field", None)
    assert owner_of(Endpoint).path == "tenant"
