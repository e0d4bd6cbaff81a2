from playwright.sync_api import expect

from tests.fixtures.console import sign_in


def test_the_answer_is_in_view(deployment, page):
    sign_in(page, **deployment.demo["admin"])
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto(f"{deployment.url}/admin/tenants/acme/try/orders.search/")
    page.get_by_role("button", name="Call").click()
    expect(page.locator(".answer pre")).to_be_in_viewport()
