"""Tools written the way that people write them, with no thought for tenants or transactions."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import Annotated, Any

from asgiref.sync import async_to_sync, sync_to_async
from django.db import connection, connections, transaction
from pydantic import AfterValidator

from relayport.sdk import Call, Conflict, Toolset, emit, tenant_scope
from relayport_erp.models import Product
from tests.toolsets.probes import add_one

careless = Toolset("careless", events=["careless.noted"])

OWNERS = "SELECT DISTINCT tenant_id FROM relayport_erp_product"
SHARED_POOL = ThreadPoolExecutor(1)
# What threads and hooks saw, where there is no result to put it in.
seen = []


def owners(alias="default"):
    return sorted(set(Product.objects.using(alias).values_list("tenant_id", flat=True)))


def _in_own_pool():
    with ThreadPoolExecutor(2) as pool:
        return pool.submit(owners).result()


def _in_thread(work=owners):
    found = []
    thread = threading.Thread(target=lambda: found.extend(work()))
    thread.start()
    thread.join()
    return found


def _in_multiprocessing_pool():
    with ThreadPool(1) as pool:
        return pool.map(owners, ["default"])[0]


async def _async_orm():
    return [row async for row in Product.objects.values_list("tenant_id", flat=True)]


async def _async_iterator():
    rows = Product.objects.values_list("tenant_id", flat=True).aiterator(chunk_size=3)
    return [row async for row in rows]


async def _to_thread():
    return await asyncio.to_thread(owners)


def _with_cursor(read):
    def run():
        with connection.cursor() as cursor:
            return [int(row[0]) for row in read(cursor)]

    return run


def _copied(cursor):
    with cursor.copy(f"COPY ({OWNERS}) TO STDOUT") as copy:
        return list(copy.rows())


def _after(*statements):
    def read(cursor):
        for statement in statements:
            cursor.execute(statement)
        while cursor.nextset():
            pass
        return cursor.fetchall()

    return _with_cursor(read)


def _after_raw(end):
    def run():
        connection.ensure_connection()
        getattr(connection.connection, end)()
        return owners()

    return run


def _raw():
    connection.ensure_connection()
    return [row[0] for row in connection.connection.execute(OWNERS)]


def _on_another_connection():
    replica = connections.create_connection("default")
    try:
        with replica.cursor() as cursor:
            cursor.execute(OWNERS)
            return [row[0] for row in cursor.fetchall()]
    finally:
        replica.close()


def _in_atomic():
    with transaction.atomic():
        with suppress(ZeroDivisionError), transaction.atomic():
            raise ZeroDivisionError
        return owners()


def _through_temporary_table():
    _sql("CREATE TEMP TABLE IF NOT EXISTS scratch (tenant_id bigint)")
    _sql(f"INSERT INTO scratch {OWNERS}")
    return _after("SELECT DISTINCT * FROM scratch")()


def _around_async_code(cursor):
    async_to_sync(sync_to_async(int))()
    assert cursor.connection is connection.connection, "Its connection was taken away."
    cursor.execute(OWNERS)
    return cursor.fetchall()


def _in_psycopg_transaction():
    connection.ensure_connection()
    with connection.connection.transaction():
        found = owners()
        assert connection.connection, "Its connection was taken away."
    return found


WAYS_TO_READ = {
    "cursor around async code": _with_cursor(_around_async_code),
    "psycopg transaction": _in_psycopg_transaction,
    "own pool": _in_own_pool,
    "shared pool": lambda: SHARED_POOL.submit(owners).result(),
    "thread": _in_thread,
    "thread of a thread": partial(_in_thread, _in_thread),
    "multiprocessing pool": _in_multiprocessing_pool,
    "async orm": lambda: asyncio.run(_async_orm()),
    "async iterator": lambda: asyncio.run(_async_iterator()),
    "to_thread": lambda: asyncio.run(_to_thread()),
    "async_to_sync": lambda: async_to_sync(sync_to_async(owners))(),
    "generator": lambda: (product.tenant_id for product in Product.objects.iterator()),
    "lazy generator": lambda: (each for _ in range(1) for each in owners()),
    "copy": _with_cursor(_copied),
    "stream": _with_cursor(lambda cursor: cursor.stream(OWNERS)),
    "raw connection": _raw,
    "another connection": _on_another_connection,
    "atomic": _in_atomic,
    "after commit": _after("COMMIT", OWNERS),
    "behind commit": _after(f"/* ; */ commit work; {OWNERS}"),
    "behind begin and rollback": _after(f"BEGIN; ROLLBACK; {OWNERS}"),
    "after raw commit": _after_raw("commit"),
}
# No sense can be made of these, so they may fail instead.
WAYS_TO_FAIL = {
    "behind rollback": _after(f"ROLLBACK; {OWNERS}"),
    "behind commit and chain": _after(f"COMMIT AND CHAIN; {OWNERS}"),
    "after reset role": _after("RESET ROLE", OWNERS),
    "after raw rollback": _after_raw("rollback"),
}


def look(call: Call, way: str) -> dict[str, Any]:
    """Returns the owners of the products that it can see."""
    return {"owners": (WAYS_TO_READ | WAYS_TO_FAIL)[way]()}


careless.read(look)
careless.read(name="look_outside", external=True)(look)
careless.job("read", name="look_later")(look)


def look_in_scratch(call: Call) -> dict[str, Any]:
    """Copies its products' owners to a temporary table, which it does not drop."""
    return {"owners": _through_temporary_table()}


careless.write(look_in_scratch)
careless.write(name="look_in_scratch_outside", external=True)(look_in_scratch)


def _note_owners(value):
    seen.append(owners())
    return value


@careless.read(external=True)
def look_while_validating(call: Call, sku: Annotated[str, AfterValidator(_note_owners)]) -> dict:
    """Queries in a validator."""
    return {}


def _must_exist(sku):
    return Product.objects.get(sku=sku).sku


@careless.write
def rename(call: Call, sku: Annotated[str, AfterValidator(_must_exist)]) -> dict[str, Any]:
    """Its validator queries, and would refuse the same arguments afterwards."""
    return {"renamed": Product.objects.filter(sku=sku).update(sku=f"{sku}-OLD")}


def allow(call, tool, arguments):
    return True


def _empty_all():
    Product.objects.update(on_hand=0)


def _fail(message):
    raise RuntimeError(message)


def _undone(work):
    with suppress(ZeroDivisionError), transaction.atomic():
        work()
        raise ZeroDivisionError


def _sql(statements):
    with connection.cursor() as cursor:
        cursor.execute(statements)


def _across(call):
    with call.across_tenants("Count the group's stock"):
        seen.append(owners())
    seen.append(owners())


def _empty_across(call):
    with call.across_tenants("Empty the group's stock"):
        _empty_all()


def _scoped(call):
    with tenant_scope(call.tenant):
        _empty_all()


def _late(call):
    def run():
        late_thread_may_go.wait(30)
        try:
            seen.append(owners())
        except RuntimeError as error:
            seen.append(str(error))

    threading.Thread(target=run).start()


def _emit_in_atomic(call):
    with transaction.atomic():
        call.emit("careless.noted", {"n": "in atomic"})


def _emit_in_manual_savepoint(call):
    savepoint = connection.savepoint()
    call.emit("careless.noted", {"n": "undone"})
    transaction.savepoint_rollback(savepoint)


late_thread_may_go = threading.Event()
ADD_ONE = "UPDATE relayport_erp_product SET on_hand = on_hand + 1 WHERE sku = 'TEST-1'"
STEPS = {
    "add one": lambda call: add_one(),
    "add one and commit": lambda call: _sql(f"BEGIN; {ADD_ONE}; COMMIT;"),
    "add one and roll back": lambda call: _sql(f"BEGIN; {ADD_ONE}; ROLLBACK;"),
    "add one in a thread": lambda call: SHARED_POOL.submit(add_one).result(),
    "empty on commit": lambda call: transaction.on_commit(_empty_all),
    "empty in scope on commit": lambda call: transaction.on_commit(partial(_scoped, call)),
    "empty in a pool on commit": lambda call: transaction.on_commit(
        lambda: SHARED_POOL.submit(_empty_all).result()
    ),
    "fail on commit": lambda call: transaction.on_commit(partial(_fail, "The hook broke.")),
    "emit": lambda call: call.emit("careless.noted", {"n": "plain"}),
    "emit in atomic": _emit_in_atomic,
    "emit and undo": lambda call: _undone(
        lambda: emit(call.tenant, "careless.noted", {"n": "undone"})
    ),
    "emit and undo by hand": _emit_in_manual_savepoint,
    "emit on commit": lambda call: transaction.on_commit(
        lambda: emit(call.tenant, "careless.noted", {"n": "hook"})
    ),
    "look across": _across,
    "look across on commit": lambda call: transaction.on_commit(partial(_across, call)),
    "empty across": _empty_across,
    "leave a thread": _late,
    "crash": lambda call: _fail("The tool broke."),
}


def do(call: Call, steps: list[str]) -> dict[str, Any]:
    """Takes the named steps, in order."""
    for step in steps:
        if step == "refuse":
            raise Conflict("Refused.")
        STEPS[step](call)
    return {}


careless.write(do)
careless.write(name="do_outside", external=True)(do)
careless.job("write", name="do_later")(do)
careless.read(name="do_reading")(do)
careless.read(name="do_reading_outside", external=True)(do)
