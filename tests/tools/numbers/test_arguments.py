from decimal import Decimal

import pytest

from tests.tools.numbers.wire import AMOUNT, NEIGHBOUR, SERIAL, call

EXACT = f"Decimal('{AMOUNT}')"
# A place for a Decimal in each kind of annotation.
PLACES = {
    "amount": "%s",
    "cents": "%s",
    "described": "%s",
    "price": '{"amount":%s,"currency":"IDR"}',
    "amounts": "[1,%s]",
    "by_name": '{"a":%s}',
    "pair": "[0.5,%s]",
    "part": '{"parts":[{"parts":[{"parts":[{"parts":[{"unitCost":%s}]}]}]}]}',
    "either": '{"kind":"cash","value":%s}',
    "rate": '{"value":%s}',
}


def given(connector, name, text):
    return call(connector, "sums.describe", f'{{"{name}":{text}}}')


def test_a_decimal_is_exact_wherever_it_is_declared(connector):
    for name, place in PLACES.items():
        for number in (AMOUNT, f'"{AMOUNT}"'):
            assert EXACT in given(connector, name, place % number)[name]


def test_other_types_get_what_they_declare(connector):
    for name, sent, got in [
        ("ratio", AMOUNT, NEIGHBOUR),
        ("pair", f"[{AMOUNT},{AMOUNT}]", f"({NEIGHBOUR}, {EXACT})"),
        ("amounts", f"[{NEIGHBOUR},{AMOUNT}]", f"[Decimal('{NEIGHBOUR}'), {EXACT}]"),
        ("either", f'{{"kind":"weight","value":{AMOUNT}}}', f"value={NEIGHBOUR}"),
        ("count", SERIAL, str(SERIAL)),
        ("count", f'"{SERIAL}"', str(SERIAL)),
        ("count", f"{SERIAL}.0", str(SERIAL)),
        ("code", SERIAL, f"'{SERIAL}'"),
        ("amount", "9" * 20 + "." + "9" * 18, "9" * 20 + "." + "9" * 18),
        ("amount", '"0e-1000000"', "Decimal('0')"),
        ("amount", '"1.5' + "0" * 5000 + '"', "Decimal('1.5')"),
    ]:
        assert got in given(connector, name, sent)[name]
    for name, sent in [("count", "1.0000000000000000001"), ("code", AMOUNT)]:
        assert given(connector, name, sent)["error"]["code"] == "invalid_arguments"


@pytest.mark.parametrize("number", ["1e1000000", "1e-1000000", "1e38", "1e-19", "9" * 39])
def test_a_decimal_past_the_limits_is_refused(acme, number):
    for name, place in PLACES.items():
        for sent in (number, f'"{number}"'):
            error = given(acme, name, place % sent)["error"]
            assert (error["code"], name in error["message"]) == ("invalid_arguments", True)


def test_no_argument_takes_a_number_past_every_float(connector):
    for number in ("1e1000000", "1e-1000000", "9" * 500_000, "0." + "1" * 500_000):
        for name in ("ratio", "count", "code"):
            error = given(connector, name, number)["error"]
            assert (error["code"], len(error["message"]) < 400) == ("invalid_arguments", True)


def test_an_untyped_number_works_as_a_float_and_keeps_its_digits(connector):
    arguments = f'{{"data":{{"n":{AMOUNT},"all":[{SERIAL},0.1]}},"part":{{"extra":{AMOUNT}}}}}'
    result = call(connector, "sums.untyped", arguments)
    assert result["data"] == {"n": Decimal(AMOUNT), "all": [SERIAL, Decimal("0.1")]}
    assert (result["text"], result["part"]["extra"]) == (AMOUNT, Decimal(AMOUNT))
    assert float(result["half"]) == float(AMOUNT) / 2
