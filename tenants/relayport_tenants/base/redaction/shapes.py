"""Secrets that can be told by how they look. Part of the rule in `redaction`.

Callers choose this text, so every pattern must run in time that grows only with its length.
"""

import re
from collections.abc import Callable, Iterator

Span = tuple[int, int]

# Most text has none of these, and is passed over with this one search.
_SIGN = re.compile(r"""[=:_]|-(?:----|[A-Za-z0-9])|\d{4}|eyJ|A[KS]IA|AIza|earer |asic """)
_CREDENTIAL = re.compile(
    r"""
    -----BEGIN\ [A-Z\ ]{0,30}PRIVATE\ KEY[A-Z\ ]{0,10}-----
        (?s:.*?)(?:-----END\ [A-Z\ ]{0,60}-----|\Z)
    | (?<![A-Za-z0-9_-])(?:
        eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+      # JSON web token
        | [sr]k_(?:live|test)_\w{8,}            # Stripe
        | whsec_[\w+/=]{16,}                    # webhook signing secret
        | sk-(?=[\w-]{0,60}[A-Z])[\w-]{20,}     # OpenAI, Anthropic
        | gh[pousr]_[A-Za-z0-9]{20,} | github_pat_\w{20,} | glpat-[\w-]{20,}
        | xox[abeprs]-[\w-]{10,}                # Slack
        | A[KS]IA[A-Z0-9]{16}\b | AIza[\w-]{35} # AWS, Google
        | shp(?:at|ss|ca|pa)_[0-9a-f]{32} | cs_[0-9a-f]{40}\b   # Shopify, WooCommerce
        | [a-z]{2,8}_[0-9a-f]{48}\b             # our own, from `new_secret`
    )
    | \b(?:[Bb]earer|Basic(?=\ [A-Za-z0-9+/]{8,}+=)|(?<=:\ )(?:Basic|Token))
        \ (?P<bearer>(?=[a-zA-Z.]{0,40}[0-9_=+/-]|[a-zA-Z]{20})[\w.~+/=-]{8,})
    | ://[^\s:/@]{0,200}+:(?P<password>[^\s/"']{1,200})@
    """,
    re.VERBOSE | re.ASCII,
)
# `password=x`, `"password": "x"` and `X-Api-Key: 4f…`, but not `password: This is required`.
_NAME = re.compile(r"""(?<![\w-])([\w-]{2,64}+)(\\?["'])?(?:\ ?(=)(?!=)\ ?|:\ ?)""")
_VALUE = re.compile(
    r"""b?(?:\\"(.*?)(?:\\"|$)|"((?:\\.|[^"\\])*+)|'((?:\\.|[^'\\])*+))|([^\s&,;"'()\[\]{}<>]++)"""
)
_NO_VALUE = frozenset(("None", "null", "True", "true", "False", "false"))
_DIGITS = re.compile(
    r"(?<![A-Za-z0-9])(?<!\d\.)"
    r"(?:\d{13,19}|\d{4}([ -])\d{4}\1\d{4}\1\d{4}|\d{4}([ -])\d{6}\2\d{4,5})"
    r"(?![A-Za-z0-9])",
    re.ASCII,
)
# How Visa, Mastercard, Amex, Diners, JCB, Discover and UnionPay begin, and their lengths.
_ISSUED = re.compile(
    r"4\d{15}|(?:5[1-5]|2[2-7])\d{14}|3[47]\d{13}|3[068]\d{12}|35\d{14}"
    r"|(?:6011|64[4-9]\d|65\d\d)\d{12}|62\d{14,17}"
)
_NUMBERED_THING = re.compile(
    r"(?i)\b(?:order|invoice|tracking|shipment|serial|imei)[ _-]?(?:id|number|no\.?)?\W{0,4}$"
)


def credentials_in(text: str, is_secret_name: Callable[[str], bool]) -> Iterator[Span]:
    if not _SIGN.search(text):
        return
    for match in _CREDENTIAL.finditer(text):
        yield match.span(match.lastgroup or 0)
    reached = 0
    for name in _NAME.finditer(text):
        if name.start() < reached or not is_secret_name(name[1]):
            continue
        if (value := _VALUE.match(text, name.end())) and value.lastindex:
            reached = value.end()
            found, is_bare = value[value.lastindex], value.lastindex == _VALUE.groups
            is_prose = is_bare and not (name[2] or name[3] or any(map(str.isdigit, found)))
            if found and not is_prose and not (is_bare and found in _NO_VALUE):
                yield value.span(value.lastindex)


def card_numbers_in(text: str) -> Iterator[Span]:
    for match in _DIGITS.finditer(text):
        digits = match[0].replace(" ", "").replace("-", "")
        before = text[max(0, match.start() - 24) : match.start()]
        is_card = _ISSUED.fullmatch(digits) and _passes_luhn(digits)
        if is_card and (digits != match[0] or not _NUMBERED_THING.search(before)):
            yield match.span()


def _passes_luhn(digits: str) -> bool:
    doubled = sum(sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (doubled + sum(map(int, digits[::-2]))) % 10 == 0
