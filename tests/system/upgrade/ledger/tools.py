import sys
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

from relayport.sdk import Call, Conflict, Sensitive, Toolset, WriteResult
from tests.system.upgrade.ledger.models import Account, Currency, Entry

ledger = Toolset("ledger", events=["ledger.posted"])


@ledger.write
def post(
    call: Call,
    amount: float = 1,
    price: Decimal | None = None,
    extra: dict[str, Any] | None = None,
    pin: Annotated[str, Sensitive] = "",
) -> WriteResult:
    """Adds an entry, unless its amount is negative."""
    if amount < 0:
        raise Conflict(f"Refused in call {call.id}.")
    entry = Entry.objects.create(amount=amount)
    call.emit("ledger.posted", {"amount": amount})
    return WriteResult(id=str(entry.pk), message="Posted.")


@ledger.job("write")
def post_later(call: Call, amount: float) -> WriteResult:
    """Adds an entry, from a job."""
    return post(call, amount)


@ledger.read
def show(call: Call) -> dict[str, list[Any]]:
    """Returns all that it sees of each table, with no tenant filter."""
    return {
        "entries": [entry.amount for entry in Entry.objects.order_by("pk")],
        "accounts": [account.customer for account in Account.objects.all()],
        "currencies": [currency.code for currency in Currency.objects.all()],
    }


@ledger.job("read")
def report(call: Call, rows: int) -> dict[str, Any]:
    """Returns as many rows as it is asked for."""
    return {"rows": [{"n": n, "text": "界" * 50} for n in range(rows)]}


@ledger.read
def code(call: Call) -> dict[str, list[str]]:
    """Returns the folders from which this process has loaded Relayport."""
    packages = [module for name, module in [*sys.modules.items()] if name.startswith("relayport")]
    return {
        "folders": sorted({path for each in packages for path in vars(each).get("__path__", ())})
    }


@ledger.job("read")
def code_later(call: Call) -> dict[str, list[str]]:
    """Returns the folders from which a worker has loaded Relayport."""
    return code(call)


@ledger.write(external=True)
def send(call: Call, mark: str) -> WriteResult:
    """Leaves a mark in a file, as sending an email would. Some marks get no clear answer."""
    with Path(mark).open("a") as marks:
        marks.write("sent\n")
    if Path(mark).name.startswith("unclear"):
        raise TimeoutError
    return WriteResult(id="sent", message="Sent.")


@ledger.job("write", external=True)
def send_later(call: Call, mark: str) -> WriteResult:
    """Leaves a mark in a file, from a job."""
    return send(call, mark)
