from relayport.console.links import admin_url
from relayport_tools.catalogue.plans import assign_plan, create_plan, update_plan
from relayport_tools.models import Plan
from tests.fixtures.calls import TESTER
from tests.fixtures.forms import OpenForm


def test_an_open_form_keeps_what_others_changed_and_says_so(as_admin):
    plan = create_plan(TESTER, name="Gold", tools=["orders.get", "orders.search"])
    form = OpenForm(as_admin, admin_url(plan))
    update_plan(TESTER, plan, description="Theirs", tools=["orders.get", "inventory.get"])
    page = form.send(follow=True, name="Silver", tools=["orders.search", "products.search"])
    plan.refresh_from_db()
    assert (plan.name, plan.description) == ("Silver", "Theirs")
    assert plan.tools == ["inventory.get", "products.search"]
    assert "changed after you opened it" in page.text


def test_two_changes_to_one_field_need_a_second_look(as_admin):
    plan = create_plan(TESTER, name="Gold")
    form = OpenForm(as_admin, admin_url(plan))
    update_plan(TESTER, plan, name="Theirs")
    page = form.send(name="Mine")
    assert "Someone changed this to “Theirs”" in page.text
    assert Plan.objects.get().name == "Theirs"
    OpenForm(as_admin, form.url, page).send()
    assert Plan.objects.get().name == "Mine"


def test_a_form_sent_twice_makes_one_plan(as_admin):
    form = OpenForm(as_admin, admin_url(Plan, "add"))
    first, second = form.send(name="Gold"), form.send(name="Gold", follow=True)
    assert second.redirect_chain == [(first.url, 302)]
    assert second.text.count("Gold is saved.") == 1
    assert Plan.objects.count() == 1


def test_a_use_cases_refusal_shows_on_the_page(as_admin, acme):
    page = OpenForm(as_admin, admin_url(Plan, "add")).send(name="Gold", tools=["no.such"])
    assert "No such tool: no.such" in page.text
    plan = create_plan(TESTER, name="Gold")
    assign_plan(TESTER, acme.tenant, plan)
    page = OpenForm(as_admin, admin_url(plan, "delete")).send(follow=True)
    assert "Tenants are on this plan" in page.text


def test_one_filter_serves_admin_and_the_api(as_auditor, api):
    for name in ("Gold", "Silver"):
        create_plan(TESTER, name=name)
    page = as_auditor.get(admin_url(Plan, q="gol")).text
    assert "Gold" in page
    assert "Silver" not in page
    assert [plan["name"] for plan in api.get("plans/", {"q": "gol"}).json()["results"]] == ["Gold"]
    assert as_auditor.get(admin_url(Plan, name__startswith="G")).status_code == 400
