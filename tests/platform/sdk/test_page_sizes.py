import json

import pytest

from relayport_tenants.models import Token
from tests.platform.sdk.desk.models import Ticket


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [("tickets.search", {}), ("api.search", {}), ("api.search", {"ordering": "-fee"})],
)
def test_pages_of_models_and_viewsets_fit(desk, tool, arguments):
    Ticket.objects.bulk_create(Ticket(company_id=7, code=f"n-{n}", fee=n % 3) for n in range(40))
    Token.objects.update(page_characters=1500)
    pages = [desk.call(tool, arguments | {"limit": 100}, actor="bob")]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(desk.call(tool, arguments | {"limit": 100, "cursor": cursor}, actor="bob"))
    codes = [item["code"] for page in pages for item in page["items"]]
    assert len(codes) == len(set(codes)) == 41
    assert all(len(json.dumps(page, separators=(",", ":"))) <= 1500 for page in pages)
