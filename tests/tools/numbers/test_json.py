import hashlib
from decimal import Decimal

import orjson
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from relayport_tenants.base.encoding import decode, encode
from relayport_tools.pipeline.fingerprints import fingerprint, matches
from tests.tools.numbers.wire import AMOUNT, NEIGHBOUR, SERIAL, exactly

NUMBERS = st.from_regex(
    r"-?(0|[1-9][0-9]{0,24})(\.[0-9]{1,24})?([eE][+-]?[0-9]{1,3})?", fullmatch=True
)


def of(number):
    return fingerprint("key", "sums.pay", decode(f'{{"n":[{number}]}}'))


def of_the_first_release(number):
    text = orjson.dumps(orjson.loads(f'{{"n":[{number}]}}'), option=orjson.OPT_SORT_KEYS)
    return hashlib.sha256(b'["key","sums.pay"]' + text).hexdigest()


def is_repeat(stored, number):
    return matches(stored, "key", "sums.pay", decode(f'{{"n":[{number}]}}'))


@settings(max_examples=300)
@given(NUMBERS)
@example("1e1000000")
@example("1.234567e-320")
@example("9007199254740993.0")
@example("-9223372036854775809")
def test_a_number_keeps_its_value_and_about_its_size(number):
    written = encode(decode(f"[{number}]"))
    assert exactly(written) == [Decimal(number)]
    assert len(written) < len(number) + 70


@pytest.mark.parametrize(
    "text", [b"[1e999, NaN]", rb'[1e999, "\ud800"]', b'[1e999, "\xff"]', b"1e" + b"9" * 30]
)
def test_a_long_number_lets_no_bad_json_through(text):
    with pytest.raises(orjson.JSONDecodeError):
        decode(text)


def test_a_generator_beside_a_long_integer_is_written_whole():
    assert encode([iter([1, SERIAL]), SERIAL]) == b"[[1,%d],%d]" % (SERIAL, SERIAL)


@given(NUMBERS, st.integers(0, 25))
def test_every_spelling_of_a_value_has_one_fingerprint(number, zeros):
    sign, digits, exponent = Decimal(number).as_tuple()
    padded = Decimal((sign, digits + (0,) * zeros, exponent - zeros))
    assert of(number) == of(f"{padded:e}") == of(f"{padded:f}")


@pytest.mark.parametrize(
    ("one", "other"),
    [(AMOUNT, NEIGHBOUR), (SERIAL, SERIAL + 1), ("1", "1.00000000000000000001"), ("1", '"1"')],
)
def test_amounts_that_a_float_confuses_are_told_apart(one, other):
    assert not is_repeat(of(one), other)
    assert not is_repeat(of(other), one)


@pytest.mark.parametrize("number", ["1", "1.0", "-0.0", "19.90", "1e22", AMOUNT, SERIAL, "2.5e-9"])
def test_a_key_of_the_first_release_still_matches(number):
    assert is_repeat(of_the_first_release(number), number)
    assert not is_repeat(of_the_first_release(number), "2")
