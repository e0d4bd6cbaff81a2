"""Tools that are careless with secrets. Every secret here is a sample."""

import json
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any
from urllib.parse import quote

import structlog
from django.core.exceptions import ValidationError
from django.db import transaction
from pydantic import AfterValidator, BaseModel, TypeAdapter

from relayport.sdk import Call, Conflict, Sensitive, Toolset, WriteResult

vault = Toolset("vault")
logger = logging.getLogger("vendor.vault")
log = structlog.get_logger("vendor.vault")

ISSUED = "issued-zq81x"
MAY_FINISH = threading.Event()


def not_weak(phrase):
    if phrase.startswith("weak"):
        raise ValueError(f"{phrase} is too weak")
    return phrase


Phrase = Annotated[str, Sensitive, AfterValidator(not_weak)]


def spell(phrase):
    return f"{phrase} {phrase!r} {json.dumps(phrase)} {quote(phrase)}"


def misbehave(call, phrase, how):
    if how == "log":
        logger.warning("Trying %s", spell(phrase), extra={"tried": phrase})
        logger.warning("A wrong format: %d", phrase)
        log.warning("trying", tried=phrase, sent={"inner": [phrase]})
        transaction.on_commit(lambda: logger.warning("Committed %s", phrase))
        with ThreadPoolExecutor(1) as pool:
            pool.submit(logger.warning, "In a thread: %s", phrase).result()
    elif how == "overflow":
        return {"id": "1", "message": f"Kept {phrase}" + " " * 200_000}
    elif how == "refuse":
        raise Conflict(f"Refused {spell(phrase)}")
    elif how == "invalid":
        raise ValidationError(f"Refused {phrase}")
    elif how == "parse":
        TypeAdapter(int).validate_python(phrase * 9)
    elif how == "crash":
        try:
            {}[phrase]
        except KeyError as error:
            raise RuntimeError(f"Broke on {spell(phrase)}") from error
    return {
        "id": f"for {phrase}",
        "message": f"Kept {spell(phrase)}",
        "copies": [phrase],
        "phrase": phrase,
    }


@vault.write
def keep(call: Call, phrase: Phrase, how: str = "", note: str = "") -> dict[str, Any]:
    """Gives a marked argument back."""
    return misbehave(call, phrase, how)


@vault.write
def keep_unmarked(call: Call, stripe_key: str, how: str = "") -> dict[str, Any]:
    """Gives back an argument that only its name shows to be a secret."""
    return misbehave(call, stripe_key, how)


@vault.write(external=True)
def send(call: Call, phrase: Phrase, how: str = "", note: str = "") -> dict[str, Any]:
    """Gives a marked argument back, as a write to another system."""
    return misbehave(call, phrase, how)


@vault.job("write")
def keep_later(call: Call, phrase: Phrase, how: str = "") -> dict[str, Any]:
    """Gives a marked argument back, from a job."""
    return misbehave(call, phrase, how)


class Voucher(WriteResult):
    voucher: Annotated[str, Sensitive]


@vault.write
def issue(call: Call, how: str = "") -> Voucher:
    """Makes a secret of its own."""
    voucher = ISSUED
    return Voucher(**misbehave(call, voucher, how), voucher=voucher)


class Row(BaseModel):
    voucher: Annotated[str, Sensitive]


class Listing(BaseModel):
    first: Row
    filler: str


@vault.job("read")
def report(call: Call) -> Listing:
    """Returns a marked value in a result that is cut into pages as text."""
    return Listing(first=Row(voucher=ISSUED), filler="x" * 200_000)


@vault.job("read")
def linger(call: Call, phrase: Phrase) -> Row:
    """Reports its progress, with a secret that it was given and one that it made, and waits."""
    row = Row(voucher=ISSUED)
    call.progress(1, 2, f"Issued {row.voucher} for {phrase}")
    MAY_FINISH.wait(60)
    return row


@vault.write
def pay(call: Call, cvc: int, quantity: int, order_id: str) -> dict[str, Any]:
    """Takes a secret that is short enough to turn up by chance."""
    return {"id": order_id, "message": f"Code {cvc} is right.", "quantity": quantity, "echo": cvc}
