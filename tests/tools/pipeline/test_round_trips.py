"""The short cuts that a call takes to Postgres give what the usual way gives."""

from datetime import UTC

import pytest
from django.db import DataError, connection, connections
from hypothesis import given
from hypothesis import strategies as st

from relayport_tenants.base.psycopg_internals import round_trip

pytestmark = pytest.mark.django_db

AWKWARD = st.sampled_from(["'", "\\", "%s", "%", "');--", "$$"])
TEXT = st.lists(AWKWARD | st.characters(codec="utf-8", exclude_characters="\0")).map("".join)


@given(TEXT)
def test_text_stays_text(text):
    selected = round_trip(connections["default"], "SET LOCAL jit = off; SELECT %s; SHOW jit", text)
    assert selected.decode() == text


def test_a_failure_after_the_selected_value_is_raised():
    with pytest.raises(DataError):
        round_trip(connections["default"], "SELECT 1; SELECT 1 / %s", 0)


@given(st.datetimes(timezones=st.just(UTC)))
def test_timestamps_come_back_as_they_went(moment):
    with connection.cursor() as cursor:
        cursor.execute("SELECT %s", [moment])
        [loaded] = cursor.fetchone()
    assert loaded == moment and loaded.tzinfo is UTC
