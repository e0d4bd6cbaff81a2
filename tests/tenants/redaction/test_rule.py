"""The rule for what is secret, by itself. Every secret here is a sample."""

import base64
import html
import json
import random
from decimal import Decimal
from urllib.parse import quote, quote_plus

import pytest

from relayport_tenants.base.redaction.rule import HIDDEN, Rule, Secrets, is_secret_name
from relayport_tenants.secrets import new_secret

SECRET_NAMES = """
    password Password passwd pwd new_password password2 password_confirmation password_hash
    userpassword passphrase secret client_secret clientSecret secret_key secret_answer
    stripe_key stripeKey STRIPE_KEY api_key apiKey APIKey apikey X-Api-Key api_keys private_key
    signing_key_pem aws_secret_access_key encryption_key_b64 license_key token accessToken
    access_token accesstoken refresh_tokens id_token token_hash slack_bot_token credentials
    Authorization jwt pin card_pin otp totp_secret cvv CVC cvv2 card_number cardNumber card_no
    credit_card_number security_code recovery_codes one_time_code 2fa_code sentry_dsn 密码
"""
PLAIN_NAMES = """
    idempotency_key idempotencyKey sort_key primary_key foreign_key cache_key public_key key keys
    s3_key publishable_key issue_key monkey keyboard keyword key_id api_key_id key_name page_token
    nextPageToken SyncToken continuation_token token_count max_tokens tokens token_type token_id
    token_expires_at token_url password_changed_at has_password secretary shipping pinned company
    code postal_code country_code order_number card_last4 card_holder author authorization_id id
"""
CARD = "4242424242424242"


def redacted(value, rule=None):
    secrets = Secrets(rule or Rule())
    secrets.find(value)
    return secrets.redact(value, given=value)


def knowing(*values):
    secrets = Secrets()
    secrets.add(values)
    return secrets


def test_names_that_say_secret_and_names_that_only_look_so():
    assert [name for name in SECRET_NAMES.split() if not is_secret_name(name)] == []
    assert [name for name in PLAIN_NAMES.split() if is_secret_name(name)] == []


def test_a_source_corrects_the_rule_in_any_spelling():
    rule = Rule(sensitive=["tax_id"], not_sensitive=["room_key", "voucher"])
    sent = {"taxId": "12-3456789", "roomKey": "blue", "voucher": CARD, "token": "abcdefgh"}
    assert redacted(sent, rule) == sent | {"taxId": HIDDEN, "token": HIDDEN}


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("paid with {} today", CARD),
        ("paid with {}.", "4242 4242 4242 4242"),
        ("order {}", "5555-5555-5555-4444"),
        ("amex {}", "378282246310005"),
        ("key {} failed", "sk_" + "live_" + "Sample0123456789"),
        pytest.param("use {}", new_secret("rpt"), id="our own token"),
        ("got {}", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJzYW1wbGUifQ.c2FtcGxl"),
        ("a {} b", "-----BEGIN EC PRIVATE KEY-----\nc2FtcGxl\n-----END EC PRIVATE KEY-----"),
        ("Authorization: Bearer {}", "sample.0123456789"),
        ("postgres://app:{}@db.example/app", "sample-word"),
        ("https://api.example/?page=2&api_key={}&x=1", "sample"),
        ("{{'user': 'a', 'password': '{}'}}", "two words"),
        ('{{"card": 1, "cvc": {}}}', "737"),
    ],
)
def test_a_secret_is_known_by_its_shape(template, secret):
    assert redacted({"note": template.format(secret)}) == {"note": template.format(HIDDEN)}


def test_what_only_resembles_a_secret_is_kept():
    sent = {
        "order_id": CARD,
        "tracking_number": int(CARD),
        "message": f"Shipped {CARD}.",
        "note": "4242424242424241, 1700000000000004, 490154203237518 and order 4111111111111111",
        "error": "password: This argument is required; Basic information; the bearer certificate",
        "url": "https://shop.example:8443/a?page_token=abc123&sort_key=name",
        "use_token": True,
        "password": "",
    }
    assert redacted(sent) == sent


def test_a_name_may_stand_in_the_parent_or_beside_the_value():
    sent = {"card": {"number": "1234"}, "headers": [{"name": "X-Api-Key", "value": "abc"}]}
    assert redacted(sent) == {
        "card": {"number": HIDDEN},
        "headers": [{"name": "X-Api-Key", "value": HIDDEN}],
    }


SPELLINGS = [
    str,
    str.upper,
    quote,
    quote_plus,
    html.escape,
    lambda text: json.dumps(text)[1:-1],
    lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    lambda text: repr(text)[1:-1],
    lambda text: repr(text.encode())[2:-1],
    lambda text: repr(json.dumps(text))[2:-2],
    lambda text: base64.b64encode(text.encode()).decode().rstrip("="),
]


@pytest.mark.parametrize("others", [0, 300])
def test_a_secret_is_hidden_in_every_spelling(others):
    chance = random.Random(10)
    for _case in range(200 if not others else 20):
        middle = "".join(chance.choices("abXY09 \"'\\/&%+\né密", k=chance.randint(4, 60)))
        secrets = knowing(f"q{middle}z", *(f"other{n}" for n in range(others)))
        for spell in SPELLINGS:
            assert secrets.hide(f"« {spell(f'q{middle}z')} »") == f"« {HIDDEN} »", middle


def test_a_long_secret_is_hidden_when_a_message_cuts_it_short():
    secret = random.Random(10).randbytes(100).hex()
    assert knowing(secret).hide(f"Refused {secret[:96]}") == f"Refused {HIDDEN}"


def test_a_secret_is_hidden_as_a_number():
    secrets = knowing("04821", "1234 5678 9012", Decimal("77.50"))
    result = {"a": 4821, "b": 123456789012, "c": 77.5, "d": 48210}
    assert secrets.redact(result) == {"a": HIDDEN, "b": HIDDEN, "c": HIDDEN, "d": 48210}


def test_a_short_code_leaves_the_rest_alone():
    sent = {"cvc": "123", "quantity": 123, "order": "SO-123", "total": 1123, "sum": "123.45"}
    secrets = Secrets()
    secrets.find(sent)
    result = sent | {"message": "Code 123 is wrong for 51234.", "echo": 123}
    assert secrets.redact(result, given=sent) == sent | {
        "cvc": HIDDEN,
        "message": f"Code {HIDDEN} is wrong for 51234.",
        "echo": HIDDEN,
    }
