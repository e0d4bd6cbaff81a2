from playwright.sync_api import expect

from relayport.portal.links import sign_in_link
from relayport_tools.jobs.queue import claim_next
from relayport_tools.jobs.working import work_on
from tests.fixtures.calls import make_connector
from tests.fixtures.members import make_member
from tests.platform.portal.routes.members import ask

WIDTH = 390


def test_an_approver_signs_in_approves_and_watches_the_outcome(live_server, page):
    acme = make_connector("acme")
    lines = [{"sku": "TEST-1", "delta": 2}, {"sku": "TEST-1", "delta": -1}]
    ask(acme, make_member(acme), "inventory.bulk_adjust", adjustments=lines, reason="x" * 100)
    page.set_viewport_size({"width": WIDTH, "height": 800})
    page.goto(live_server.url + sign_in_link(make_member(acme, "u_bo", "owner")))
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("link", name="Adjust stock in bulk").click()
    page.get_by_label("Note").fill("Counted together")
    assert page.evaluate("document.documentElement.scrollWidth") <= WIDTH
    page.click("[name=approve]")
    expect(page.locator("#live")).to_contain_text("is being carried out")
    work_on(claim_next())
    expect(page.locator("#live")).to_contain_text("1 SKU adjusted", timeout=15_000)
