import sys
from random import Random
from uuid import UUID

import pytest

from relayport_tenants.base import tracing


@pytest.fixture
def without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "relayport_tenants.base.tracing.exporting", None)


def test_calls_need_no_opentelemetry_while_tracing_is_off(without_the_extra, connector):
    assert connector.on_hand() == 1000
    assert tracing.check_tracing() == []


def test_the_ratio_picks_its_share_of_calls(without_the_extra, settings):
    def is_picked(call_id):
        try:
            return not tracing.span("call", call_id)
        except ModuleNotFoundError:
            return True

    settings.RELAYPORT_TRACE_RATIO = 0.1
    chance = Random(1)
    picked = sum(is_picked(UUID(int=chance.getrandbits(128), version=4)) for _ in range(2000))
    assert 150 < picked < 250


@pytest.mark.parametrize(("ratio", "said"), [(1, "not installed"), (10, "from 0 to 1")])
def test_unfit_tracing_is_refused_at_start(without_the_extra, settings, ratio, said):
    settings.RELAYPORT_TRACE_RATIO = ratio
    [error] = tracing.check_tracing()
    assert said in error.msg
