"""Chromium on real processes: from onboarding to an auditor's proof."""

from playwright.sync_api import expect

from tests.fixtures.calls import MANAGER, Connector
from tests.fixtures.console import sign_in


def copy_secret(page):
    page.locator("[data-secret]").first.get_by_role("button", name="Copy").click()
    return page.evaluate("navigator.clipboard.readText()")


def test_an_admin_onboards_a_tenant_and_an_auditor_proves_its_log(deployment, page, tmp_path):
    plan = {"name": "Browser", "tools": ["orders.search", "customers.search"]}
    assert deployment.api("POST", "plans/", json=plan).is_success
    sign_in(page, **deployment.demo["admin"])

    page.get_by_role("link", name="Onboard a tenant").click()
    page.get_by_label("Name", exact=True).fill("Umbrella")
    page.get_by_label("Plan").select_option(label="Browser")
    page.get_by_role("button", name="Onboard a tenant").click()
    umbrella = Connector("umbrella", copy_secret(page), url=deployment.url)
    assert umbrella.call("orders.search", approval="apr_browser", actor=MANAGER)["items"] == []

    page.get_by_role("link", name="Done").click()
    page.locator(".tabs").get_by_role("link", name="Tools").click()
    switch = page.get_by_role("switch", name="orders.search")
    switch.click()
    expect(switch).not_to_be_checked()
    assert umbrella.call("orders.search").code == "unknown_tool"

    page.locator(".tabs").get_by_role("link", name="Tokens").click()
    page.get_by_role("link", name="Rotate").click()
    page.get_by_label("No time at all").check()
    page.get_by_role("button", name="Rotate").click()
    assert umbrella.holding(copy_secret(page)).tool_names() == ["customers.search"]
    assert umbrella.manifest().status == 401

    page.locator(".account summary").click()
    page.get_by_role("button", name="Sign out").click()
    password = deployment.run("staff", "add", "reader", "--role=auditor").stdout.split()[-1]
    sign_in(page, deployment.demo["admin"]["url"], "reader", password)
    page.get_by_role("link", name="Audit log").click()
    page.get_by_label("Search", exact=True).fill("apr_browser")
    page.get_by_label("Search", exact=True).press("Enter")
    page.get_by_role("link", name="apr_browser").click()
    expect(page.locator("main")).to_contain_text(MANAGER["name"])

    page.goto(f"{deployment.url}/admin/relayport_audit/auditentry/?tenant=umbrella")
    page.locator("summary", has_text="Export").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="JSON Lines").click()
    export, key = tmp_path / "log.jsonl", tmp_path / "key.pem"
    download.value.save_as(export)
    key.write_text(deployment.run("audit", "public-key").stdout)
    assert "apr_browser" in export.read_text()
    deployment.run("audit", "verify", export, "--public-key", key)
