"""Tools that misbehave in known ways."""

import os
import signal
import time
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

from django.db import connection, transaction
from django.db.models import F
from pydantic import BaseModel

from relayport import sdk
from relayport.sdk import Call, Cursor, Limit, Money, Page, Sensitive, Toolset, WriteResult
from relayport_erp.models import CustomerNote, Order, Product

probes = Toolset("probes", events=["probes.changed"])

ERRORS = {
    "conflict": sdk.Conflict,
    "forbidden": sdk.Forbidden,
    "invalid_arguments": sdk.InvalidArguments,
    "not_found": sdk.NotFound,
    "rate_limited": sdk.RateLimited,
    "upstream_error": sdk.UpstreamError,
    "not_carried_out": sdk.NotCarriedOut,
    "internal_error": lambda message: RuntimeError("SELECT secret FROM /srv/app.py rpt_abc"),
}


def add_one():
    Product.objects.filter(sku="TEST-1").update(on_hand=F("on_hand") + 1)


def leave_mark(path):
    with Path(path).open("a") as marks:
        marks.write(f"{os.getpid()}\n")


@probes.write
def change(
    call: Call, fail: str = "", sleep: float = 0, sql: str = "", padding: int = 0, mark: str = ""
) -> dict[str, Any]:
    """Adds one to the stock of TEST-1 and emits an event, then does as it is told."""
    add_one()
    call.emit("probes.changed", {})
    if mark:
        transaction.on_commit(lambda: leave_mark(mark + ".committed"))
        leave_mark(mark)
    time.sleep(sleep)
    if sql:
        with connection.cursor() as cursor:
            for statement in sql.split(";"):
                cursor.execute(statement)
    if fail:
        raise ERRORS[fail]("Told to fail.")
    return {"id": "TEST-1", "message": "Added one.", "padding": "x" * padding, "call": call.id}


@probes.read
def query(call: Call, sql: str = "SELECT 1") -> dict[str, Any]:
    """Runs any SQL in a read tool, and returns the rows that it selects."""
    with connection.cursor() as cursor:
        cursor.execute(sql)
        return {"rows": cursor.fetchall() if cursor.description else []}


@probes.read(deprecated="Use orders.search.")
def count_orders(call: Call) -> dict[str, int]:
    """Counts orders through the ORM, with no tenant filter. Returns count."""
    return {"count": Order.objects.count()}


@probes.write
def dangle(call: Call) -> WriteResult:
    """Stores a note whose customer does not exist, which only a deferred check finds."""
    add_one()
    CustomerNote.objects.create(customer_id=-1, text="x")
    return WriteResult(id="1", message="Stored.")


@probes.write
def misshape(call: Call) -> WriteResult:
    """Makes a change, then returns something other than what it declares."""
    add_one()
    return {"unexpected": True}


class Card(BaseModel):
    holder: str
    number: Annotated[str, Sensitive]


class Enrolled(WriteResult):
    pin: Annotated[str, Sensitive]


@probes.write
def enrol(
    call: Call, login: str, password: Annotated[str, Sensitive], cards: list[Card] | None = None
) -> Enrolled:
    """Takes and returns fields that must stay out of the audit log."""
    return Enrolled(id=login, message="Enrolled.", pin="secret-pin")


class Echo(BaseModel):
    text: str
    count: int
    flag: bool
    price: Money
    day: date
    at: datetime
    asked_by: str | None
    approval_id: str | None


@probes.read(title="Echo")
def echo(
    call: Call,
    text: str = "",
    count: int = 0,
    flag: bool = False,
    amount: Decimal = Decimal("18600.00"),
    day: date = date(2026, 11, 9),
) -> Echo:
    """Returns its arguments, with money, a date and a timestamp."""
    return Echo(
        text=text,
        count=count,
        flag=flag,
        price=Money(amount=amount, currency="CNY"),
        day=day,
        at=datetime(2026, 11, 9, 2, tzinfo=UTC),
        asked_by=call.actor and call.actor.name,
        approval_id=call.approval_id,
    )


@probes.read
def wide_rows(call: Call, width: int = 1, cursor: Cursor = None, limit: Limit = 20) -> Page[dict]:
    """Pages through products, each padded to the given width. Returns sku and padding."""
    rows = Product.objects.values("sku")
    return sdk.paginate(
        rows, cursor, limit, lambda row: row | {"padding": "界" * width}, order_by=["sku"]
    )


@probes.write(external=True)
def send(call: Call, mark: str, fail: str = "", sleep: float = 0) -> dict[str, Any]:
    """Leaves a mark outside the database, as sending an email would."""
    if fail != "not_carried_out":
        leave_mark(mark)
    time.sleep(sleep)
    if fail:
        raise ERRORS[fail]("Told to fail.")
    call.emit("probes.changed", {})
    return {"id": "sent", "message": "Sent.", "orders_seen": Order.objects.count()}


@probes.job("write", time_limit=timedelta(seconds=60))
def slow_change(call: Call, wait_for: str = "", mark: str = "", fail: str = "") -> dict[str, Any]:
    """Adds one to the stock of TEST-1, then waits until a file exists."""
    add_one()
    call.emit("probes.changed", {})
    call.progress(1, 2, "Halfway")
    if mark:
        leave_mark(mark)
    while wait_for and not Path(wait_for).exists():
        time.sleep(0.05)
    if fail == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if fail:
        raise ERRORS[fail]("Told to fail.")
    return {"id": "TEST-1", "message": "Added one.", "asked_by": call.actor and call.actor.id}


@probes.job("read", time_limit=timedelta(seconds=2))
def report(
    call: Call, rows: int = 0, text: int = 0, sleep: float = 0, sql: str = ""
) -> dict[str, Any]:
    """Returns as many rows, or as long a text, as it is asked for."""
    time.sleep(sleep)
    if sql:
        with connection.cursor() as cursor:
            cursor.execute(sql)
    return {
        "rows": [{"n": n} for n in range(rows)],
        "text": '界"' * text,
        "orders": Order.objects.count(),
    }


@probes.job("write", external=True)
def send_later(call: Call, mark: str, fail: str = "") -> dict[str, Any]:
    """Leaves a mark outside the database, from a job."""
    return send(call, mark, fail)
