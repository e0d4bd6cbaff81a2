"""What the clients will send, drawn from the seed before anything runs."""

from collections import Counter
from dataclasses import dataclass, field
from random import Random
from typing import Any

CREATE, CHANGE_STATUS = "orders.create", "orders.update_status"
ADJUST, NOTE, JOB = "inventory.adjust", "customers.add_note", "inventory.bulk_adjust"
HAND_IN = "an event handed in"

WRITE_WEIGHTS = {CREATE: 35, ADJUST: 35, NOTE: 20, CHANGE_STATUS: 10}
READS = ("orders.search", "inventory.search", "customers.search")
# For each write, the chance of one more request of each kind.
SENT_TWICE_AT_ONCE = SENT_AGAIN_LATER = READ = 0.1
EVENT_HANDED_IN = 0.05
SAMPLE_ORDERS = range(1001, 1241)


@dataclass(frozen=True, eq=False)
class Tenant:
    id: int
    slug: str
    token: str
    secret: str  # Signs its events.
    opening_stock: dict[str, int]


@dataclass(eq=False)
class Request:
    tenant: Tenant
    tool: str
    arguments: dict[str, Any]
    key: str = ""
    # Every final answer that a client got: a result, or the body of a refusal.
    answers: list[dict[str, Any]] = field(default_factory=list)

    @property
    def approval_id(self) -> str:
        return self.key and f"approval-{self.key}"

    @property
    def is_write(self) -> bool:
        return bool(self.key) and self.tool != HAND_IN

    @property
    def result(self) -> dict[str, Any] | None:
        return next((answer for answer in self.answers if "error" not in answer), None)


def slug_of(number: int) -> str:
    """The sample data puts this start in every SKU and the whole in every customer's name."""
    return f"t{number:02d}-drill"


def job_sku(number: int) -> str:
    """Only one job touches it, so its stock counts how often that job was applied."""
    return f"JOB-{number}"


class Planner:
    def __init__(self, chance: Random, tenants: list[Tenant]) -> None:
        self.chance = chance
        self.tenants = tenants
        self.planned: Counter[tuple[Tenant, str]] = Counter()

    def plan(self, writes: int, jobs: int) -> list[Request]:
        """In the order of sending. A request that is sent more than once is listed as often."""
        chance, placed = self.chance, []
        job_at = {(number + 1) * writes // jobs - 1: number for number in range(jobs)}
        for place in range(writes):
            if place in job_at:
                write = self._job(job_at[place])
            else:
                write = self._write(self.tenants[place % len(self.tenants)])
            placed.append((place, write))
            if chance.random() < SENT_TWICE_AT_ONCE:
                placed.append((place, write))
            if chance.random() < SENT_AGAIN_LATER:
                placed.append((chance.uniform(place, writes), write))
            if chance.random() < READ:
                placed.append((place, Request(write.tenant, chance.choice(READS), {"limit": 50})))
            if chance.random() < EVENT_HANDED_IN:
                placed.append((place, self._keyed(write.tenant, HAND_IN, {})))
        return [request for _place, request in sorted(placed, key=lambda pair: pair[0])]

    def _keyed(self, tenant: Tenant, tool: str, arguments: dict[str, Any]) -> Request:
        # Every tenant uses the same keys.
        self.planned[tenant, tool] += 1
        self.planned[tenant, "keys"] += 1
        return Request(tenant, tool, arguments, f"key-{self.planned[tenant, 'keys']}")

    def _write(self, tenant: Tenant) -> Request:
        chance = self.chance
        [tool] = chance.choices(list(WRITE_WEIGHTS), list(WRITE_WEIGHTS.values()))
        write = self._keyed(tenant, tool, {})
        if tool == CREATE:
            skus = self._skus(tenant, chance.randint(1, 3))
            lines = [{"sku": sku, "quantity": chance.randint(1, 5)} for sku in skus]
            write.arguments = {"customer": f"{tenant.slug} buyer {write.key}", "lines": lines}
        elif tool == ADJUST:
            [sku] = self._skus(tenant, 1)
            delta = chance.choice([-1, 1, 1]) * chance.randint(1, 40)
            write.arguments = {"sku": sku, "delta": delta, "reason": "Drill"}
        elif tool == NOTE:
            write.arguments = {
                "customer": f"上海 Trading ({tenant.slug} sample)",
                "note": write.key,
            }
        else:
            last = SAMPLE_ORDERS.stop + self.planned[tenant, CREATE]
            write.arguments = {
                "order_no": f"SO-{chance.randrange(SAMPLE_ORDERS.start, last)}",
                "status": chance.choice(["paid", "shipped", "cancelled"]),
            }
        return write

    def _job(self, number: int) -> Request:
        tenant = self.tenants[number % len(self.tenants)]
        # Only upwards, so that no job has a reason to fail.
        moves = [{"sku": sku, "delta": self.chance.randint(1, 9)} for sku in self._skus(tenant, 20)]
        moves.append({"sku": job_sku(number), "delta": 1})
        return self._keyed(tenant, JOB, {"adjustments": moves, "reason": "Drill"})

    def _skus(self, tenant: Tenant, count: int) -> list[str]:
        numbers = self.chance.sample(range(101, 221), count)
        return [f"{tenant.slug[:3].upper()}-{number}" for number in numbers]
