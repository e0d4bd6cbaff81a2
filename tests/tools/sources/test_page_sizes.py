from urllib.parse import parse_qsl, urlsplit

from tests.tools.sources.shop import data
from tests.tools.transports.test_page_sizes import rows_of, walk


def test_an_upstreams_long_page_is_cut_without_asking_twice(acme, upstream):
    rows = [{"id": str(number), "name": "界" * 300} for number in range(130)]

    def page(handler):
        query = dict(parse_qsl(urlsplit(handler.path).query))
        data(rows[int(query.get("offset", 0)) :][: int(query["limit"])])(handler)

    upstream.default = page
    acme.call("widgets.list", {"limit": 100})
    assert len(upstream.requests) == 1
    assert rows_of(walk(acme, "widgets.list", limit=100)) == rows
