"""What a field's name says about its value, in any spelling. Part of the rule in `redaction`."""

import re
from functools import lru_cache

MAX_NAME_LENGTH = 200

_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\x00-\x7f]+")


def _words_in(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Secret wherever they stand in a name, and as the end of a longer word such as `userpassword`.
_ALWAYS = (
    *("password", "passwords", "passwd", "passphrase", "passcode", "secret", "secrets"),
    *("credential", "credentials", "cvv", "cvc", "密码", "密碼", "密钥", "密鑰"),
)
# Secret as the last word, or the last two words joined.
_ENDINGS = _words_in(
    "pwd pw pin otp totp jwt bearer authorization cookie cookies creds csc cvn pan dsn mnemonic "
    "cardnumber cardnumbers cardno cardnum creditcard debitcard ccnumber ccnum cardcode "
    "securitycode verificationcode accesscode authcode authorizationcode otpcode totpcode mfacode "
    "facode resetcode recoverycode recoverycodes backupcode backupcodes onetimecode "
    "codeverifier cardverification securityanswer seedphrase recoveryphrase totpseed otpseed "
    "connectionstring databaseurl authheader authorizationheader basicauth pinnumber katasandi "
    "dbpass userpass smtppass verificationvalue"
)
# `stripe_key` shows that a key may be named for anything, so it is the harmless ones that we list.
_HARMLESS_KEYS = _words_in(
    "idempotency idempotent dedupe dedup deduplication sort sorting order group grouping primary "
    "foreign partition shard range hash row column index unique natural business composite "
    "surrogate parent cache lookup search filter query map routing public pub publishable site "
    "object file blob bucket s path image issue project board epic ticket item record entity "
    "resource field property attribute meta metadata tag label translation message locale n "
    "config setting preference feature flag template type category status event metric plan "
    "product sku date period start end next last evaluated cursor page hot shortcut external "
    "correlation reference source target thread lock step task job workflow form section option"
)
_HARMLESS_TOKENS = _words_in(
    "page paging pagination next previous prev continuation continue cursor scroll sync delta "
    "resume idempotency request cancellation concurrency change version progress design per"
)
# With one of these a key or token is secret, in the plural too.
_ACCESS = _words_in(
    "api access refresh auth oauth bearer private signing encryption master license licence ssh"
)
_HARMLESS_EVEN_WITH_ACCESS = _words_in("public publishable idempotency page")
# How a secret is written down or repeated: `signing_key_pem` is still the key.
_FORMS = _words_in(
    "pem der jwk json hex b base raw plain plaintext text string str bytes data value hash hashed "
    "digest encrypted enc ciphertext confirm confirmation again repeat old new current previous "
    "live test prod production sandbox v material"
)
# A fact about a secret, not the secret: `password_changed_at`.
_FACTS = _words_in(
    "id ids name names label title description type kind status state version count length "
    "at on date time by expires expiry expiration days seconds ttl age required enabled set "
    "changed updated created used policy strength hint prefix last url uri path arn ref "
    "attempts check result scope scopes question method provider"
)
_QUESTIONS = _words_in("is has have needs requires require must should can num")
_IDENTIFIERS = _words_in("id ids pk sku imei iccid barcode ean gtin upc cursor timestamp")
_NUMBERED = _words_in(
    "order orders invoice tracking shipment serial ticket transaction receipt po booking parcel"
)
_NUMBER = _words_in("number numbers no num nr ref reference code")
# Headers and cookies are few and tersely named, so there a hint is enough: `X-Auth`, `JSESSIONID`.
_HEADER_HINTS = re.compile(
    "auth|token|key|secret|passw|credential|signature|session|cookie|csrf|xsrf|jwt"
)
_API_KEY = re.compile("x?(api|access|auth|private|oauth|subscription)(key|token)|apisecret")


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def spelling_of(name: str) -> str:
    """The same for `accessToken`, `ACCESS-TOKEN` and `access_token`."""
    return "".join(filter(str.isalnum, name)).lower()


def is_secret_name(name: str) -> bool:
    return _is_secret(name[-MAX_NAME_LENGTH:])


@lru_cache(maxsize=4096)
def _is_secret(name: str) -> bool:
    words = _words(name)
    if not words or (words[0] in _QUESTIONS and len(words) > 1):
        return False
    while len(words) > 1 and words[-1] in _FORMS and "".join(words[-2:]) not in _ENDINGS:
        words.pop()
    *before, last = words
    if last in _ENDINGS or "".join(words[-2:]) in _ENDINGS or words[-2:] == ["pin", "code"]:
        return True
    if words[-3:] == ["one", "time", "code"]:
        return True
    if last in _FACTS:
        return False
    if any(word.endswith(_ALWAYS) for word in words):
        return True
    for noun, harmless in (("token", _HARMLESS_TOKENS), ("key", _HARMLESS_KEYS)):
        stem, found, plural = last.rpartition(noun)
        if not found or plural not in ("", "s"):
            continue
        qualifiers = [*before, stem] if stem else before
        if not _ACCESS.isdisjoint(qualifiers):
            return _HARMLESS_EVEN_WITH_ACCESS.isdisjoint(qualifiers)
        # `max_tokens` is a count, `monkey` is no key, and `key` alone is half of a pair.
        if plural or (noun == "key" and (stem or not before)):
            return False
        return not qualifiers or qualifiers[-1] not in harmless
    return False


def is_credential_header(name: str) -> bool:
    """Whether a header or cookie may be one that signs a request in."""
    return bool(_HEADER_HINTS.search(spelling_of(name)))


def is_api_key_name(name: str) -> bool:
    """Whether a query parameter is the caller's own credential, and not just some secret."""
    return bool(_API_KEY.fullmatch(spelling_of(name)))


def is_fact_name(name: str) -> bool:
    """Whether a field inside a secret object only describes it, as `credentials.type` does."""
    words = _words(name[-MAX_NAME_LENGTH:])
    return bool(words) and words[-1] in _FACTS


def is_identifier_name(name: str) -> bool:
    """Whether long numbers are to be expected here, one in ten of which passes a card's check."""
    words = _words(name[-MAX_NAME_LENGTH:])
    if not words or "card" in words:
        return False
    if words[-1] in _NUMBER:
        return not _NUMBERED.isdisjoint(words) or not _IDENTIFIERS.isdisjoint(words)
    return words[-1] in _IDENTIFIERS or words[-1] in _NUMBERED
