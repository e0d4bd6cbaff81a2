import re
import threading
from pathlib import Path
from wsgiref.simple_server import make_server

import pytest
from django.core.management import CommandError, call_command

from relayport_tools.selftest.checks import RULES
from tests.tools.selftest.connector import TOKEN, Connector
from tests.tools.selftest.running import SAMPLE_OPTION

MANUAL = (Path(__file__).parents[3] / "docs" / "selftest.md").read_text(encoding="utf-8")


@pytest.fixture
def connector():
    connector = Connector()
    with make_server("127.0.0.1", 0, connector) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        connector.url = f"http://127.0.0.1:{server.server_port}"
        yield connector
        server.shutdown()


def test_a_failure_exits_1_with_a_table_that_says_how_to_mend(connector, capsys, monkeypatch):
    monkeypatch.setenv("RELAYPORT_SELFTEST_TOKEN", TOKEN)
    connector.orders[0]["created_at"] = "2026-11-09 10:00"

    with pytest.raises(SystemExit) as ended:
        call_command("selftest", f"{connector.url}/api/")

    table = capsys.readouterr().out
    assert ended.value.code == 1
    assert re.search(r"FAIL +time format +orders.search created_at: (.*\n)+ +To mend: Write", table)
    assert "Failed: 1." in table


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--token", TOKEN, "--sample", "inventory.adjust"],
        ["--token", TOKEN, "--sample", "inventory.adjust={sku:1}"],
        ["--token", TOKEN, "--sample", "inventory.adjust=[]"],
        ["--token", TOKEN, "--sample", "={}"],
        ["--token", TOKEN, "--sample", SAMPLE_OPTION, "--sample", SAMPLE_OPTION],
    ],
)
def test_bad_options_exit_2(connector, options):
    with pytest.raises(CommandError, match=r"--sample|--token") as refused:
        call_command("selftest", f"{connector.url}/mcp", *options)

    assert refused.value.returncode == 2
    assert connector.called == []


def test_the_manual_lists_every_check():
    section = MANUAL.partition("### The checks")[2].partition("\n#")[0]
    assert re.findall(r"^\| `(.+?)` \|", section, re.MULTILINE) == [rule.name for rule in RULES]
