"""No query here names a tenant, and no thread closes its connection."""

import asyncio
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from django.db import connection, transaction
from django.db.models import Value
from django.db.models.functions import Concat
from pydantic import BaseModel

from benchmarks.drill.careless.models import Label
from relayport.sdk import Call, Toolset, WriteResult
from relayport_erp.models import Customer, CustomerNote

careless = Toolset("careless", events=["careless.kept", "careless.undone", "careless.hooked"])

_INSERT_AND_COMMIT = """
    BEGIN;
    INSERT INTO relayport_erp_customernote (tenant_id, customer_id, text, created_at)
    VALUES (%s, %s, %s, now());
    COMMIT;
"""


class Names(BaseModel):
    names: list[str]


class LazyNames(BaseModel):
    names: Iterable[str]


class Mistake(Exception):
    pass


def _names() -> Iterator[str]:
    for label in Label.objects.all():
        yield label.name


def _some_customer() -> Customer:
    return Customer.objects.earliest("folded_name")


def _add_note(text: str) -> WriteResult:
    note = CustomerNote.objects.create(customer=_some_customer(), text=text)
    return WriteResult(id=str(note.pk), message="Note added.")


@careless.read
def read_in_a_thread(call: Call) -> Names:
    """Read the labels in a thread pool."""
    with ThreadPoolExecutor(1) as pool:
        return Names(names=pool.submit(lambda: list(_names())).result())


@careless.read
def read_in_a_loop(call: Call) -> Names:
    """Read the labels in an event loop, with the async ORM."""

    async def names() -> list[str]:
        return [label.name async for label in Label.objects.all()]

    return Names(names=asyncio.run(names()))


@careless.read(external=True)
def read_lazily(call: Call) -> LazyNames:
    """Return a generator, which reads the labels once the tool has ended."""
    return LazyNames(names=_names())


@careless.write
def update_in_a_hook(call: Call, note: str) -> WriteResult:
    """Add a note, and after the commit change every label in sight."""
    run = Value(f" {call.tenant.slug}/{note}")
    transaction.on_commit(lambda: Label.objects.update(hook_runs=Concat("hook_runs", run)))
    return _add_note(note)


@careless.write
def raise_in_a_hook(call: Call, note: str) -> WriteResult:
    """Add a note, and fail after the commit."""

    def fail() -> None:
        raise Mistake("The hook fails on purpose.")

    transaction.on_commit(fail)
    return _add_note(note)


@careless.write
def emit_here_and_there(call: Call, note: str) -> WriteResult:
    """Add a note, and emit in the tool, in a block that is undone and in a commit hook."""
    call.emit("careless.kept", {"note": note})
    with suppress(Mistake), transaction.atomic():
        call.emit("careless.undone", {"note": note})
        raise Mistake
    transaction.on_commit(lambda: call.emit("careless.hooked", {"note": note}))
    return _add_note(note)


@careless.write
def commit_and_raise(call: Call, note: str) -> WriteResult:
    """Add a note in a transaction of the tool's own, and then fail."""
    with connection.cursor() as cursor:
        cursor.execute(_INSERT_AND_COMMIT, [call.tenant.pk, _some_customer().pk, note])
    raise Mistake("The tool fails on purpose.")
