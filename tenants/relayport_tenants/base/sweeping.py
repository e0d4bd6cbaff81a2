"""The sweeper's list of periodic functions. Each app declares its own in a `sweeps` module."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.db.models import Model, QuerySet
from django.utils.module_loading import autodiscover_modules

BATCH_SIZE = 1000
# How an operator and other sweepers know its sessions in pg_stat_activity.
APPLICATION_NAME = "relayport sweeper"

# Does one small batch, is safe beside a second sweeper, and returns True while more is waiting.
SweepFunction = Callable[[], bool | None]


@dataclass(frozen=True)
class Sweep:
    name: str
    every: timedelta
    run: SweepFunction


_sweeps: list[Sweep] = []


def sweep(*, every: timedelta) -> Callable[[SweepFunction], SweepFunction]:
    def register(function: SweepFunction) -> SweepFunction:
        _sweeps.append(Sweep(f"{function.__module__}.{function.__name__}", every, function))
        return function

    return register


def all_sweeps() -> list[Sweep]:
    autodiscover_modules("sweeps")
    return list(_sweeps)


@transaction.atomic
def delete_batch(expired: QuerySet[Model]) -> bool:
    """Delete some of the rows; True when more may be left.

    In one transaction, so that a sweeper that freezes here does not later act on what it saw.
    """
    batch = list(expired.order_by().values_list("pk", flat=True)[:BATCH_SIZE])
    expired.filter(pk__in=batch).delete()
    return len(batch) == BATCH_SIZE
