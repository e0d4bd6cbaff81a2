"""What the clients will send, drawn from the seed before anything runs."""

from collections import Counter
from dataclasses import dataclass, field
from random import Random
from typing import Any, NamedTuple

CREATE, CHANGE_STATUS = "orders.create", "orders.update_status"
ADJUST, NOTE, JOB = "inventory.adjust", "customers.add_note", "inventory.bulk_adjust"
HAND_IN = "an event handed in"
HELD = "a note that a member asks for"
CARELESS_READS = ("careless.read_in_a_thread", "careless.read_in_a_loop", "careless.read_lazily")
HOOK_UPDATES, HOOK_RAISES = "careless.update_in_a_hook", "careless.raise_in_a_hook"
EMITS, COMMITS = "careless.emit_here_and_there", "careless.commit_and_raise"
CARELESS = (*CARELESS_READS, HOOK_UPDATES, HOOK_RAISES, EMITS, COMMITS)
ADD_A_NOTE = (NOTE, HOOK_UPDATES, HOOK_RAISES, EMITS)

WRITE_WEIGHTS = {CREATE: 10, ADJUST: 50, NOTE: 36, CHANGE_STATUS: 4}
READS = {
    "orders.search": {},
    "inventory.search": {"query": "bolt"},
    "customers.search": {"query": "上海 Trading"},
}
# For each write, the chance of one more request of each kind.
SENT_TWICE_AT_ONCE = SENT_AGAIN_LATER = READ = 0.05
EVENT_HANDED_IN = 0.02
# One in this many notes and jobs is sent three times, with no key or with any.
LOOSE_KEYS_EVERY = 10
SAMPLE_ORDERS = range(1001, 1241)

ASKER, APPROVER, OWNER = "u_asker", "u_approver", "u_owner"
# The act, and who does it.
Decision = tuple[str, str]


class Fate(NamedTuple):
    """What people do with a held write."""

    # One step after another. The decisions of one step are sent at once.
    steps: list[list[Decision]]
    # The statuses that it may end in.
    ends: set[str]


_APPROVE, _APPROVE_TOO = ("approve", APPROVER), ("approve", OWNER)
_REJECT, _WITHDRAW = ("reject", OWNER), ("withdraw", ASKER)
FATES = [
    Fate([[_APPROVE]], {"approved"}),
    Fate([[_APPROVE], [_APPROVE]], {"approved"}),
    Fate([[_APPROVE, _APPROVE_TOO]], {"approved"}),
    Fate([[_APPROVE, _REJECT]], {"approved", "rejected"}),
    Fate([[_REJECT], [_APPROVE]], {"rejected"}),
    Fate([[_WITHDRAW], [_APPROVE]], {"withdrawn"}),
    Fate([[("approve", ASKER)]], {"pending"}),
    Fate([], {"pending"}),
]


@dataclass(frozen=True, eq=False)
class Tenant:
    id: int
    slug: str
    token: str
    secret: str  # Signs its events.
    opening_stock: dict[str, int]
    member_token: str
    api_key: str


@dataclass(eq=False, slots=True)
class Request:
    tenant: Tenant
    tool: str
    arguments: dict[str, Any]
    key: str = ""
    # Only the approval id is the same each time.
    loose_keys: bool = False
    # Every final answer that a client got: a result, or the body of a refusal.
    answers: list[dict[str, Any]] = field(default_factory=list)
    # The message of each `internal_error` that the deadline does not explain.
    internal_errors: list[str] = field(default_factory=list)
    # For a held write: what is done with it, and the act and final answer of each decision.
    fate: Fate | None = None
    decisions: list[tuple[str, dict[str, Any]]] = field(default_factory=list)

    def key_to_send(self, chance: Random) -> str:
        if self.loose_keys:
            return chance.choice(["", f"{self.key}-{chance.getrandbits(32)}"])
        return self.key

    @property
    def approval_id(self) -> str:
        return self.key and f"approval-{self.key}"

    @property
    def is_write(self) -> bool:
        return bool(self.key) and self.tool not in (HAND_IN, COMMITS, HELD)

    @property
    def result(self) -> dict[str, Any] | None:
        return next((answer for answer in self.answers if "error" not in answer), None)


def slug_of(number: int) -> str:
    """The sample data puts its first three characters in SKUs, and all of it in customer names."""
    return f"t{number:02d}-drill"


def job_sku(number: int) -> str:
    """Only one job touches it, so its stock counts how often that job was applied."""
    return f"JOB-{number}"


def _note(tenant: Tenant, text: str) -> dict[str, str]:
    return {"customer": f"上海 Trading ({tenant.slug} sample)", "note": text}


class Planner:
    def __init__(self, chance: Random, tenants: list[Tenant]) -> None:
        self.chance = chance
        self.tenants = tenants
        self.planned: Counter[tuple[Tenant, str]] = Counter()

    def plan(self, writes: int, jobs: int, careless: int, held: int) -> list[Request]:
        """In the order of sending. A request that is sent more than once is listed as often."""
        chance, placed = self.chance, []
        job_at = {(number + 1) * writes // jobs - 1: number for number in range(jobs)}
        for place in range(writes):
            if place in job_at:
                write = self._job(job_at[place])
            else:
                write = self._write(self.tenants[place % len(self.tenants)])
            placed.append((place, write))
            if write.tool in (NOTE, JOB) and self._is_due_loose_keys(write):
                write.loose_keys = True
                placed += [(place, write), (chance.uniform(place, writes), write)]
            if chance.random() < SENT_TWICE_AT_ONCE:
                placed.append((place, write))
            if chance.random() < SENT_AGAIN_LATER:
                placed.append((chance.uniform(place, writes), write))
            if chance.random() < READ:
                placed.append((place, Request(write.tenant, *chance.choice(list(READS.items())))))
            if chance.random() < EVENT_HANDED_IN:
                placed.append((place, self._keyed(write.tenant, HAND_IN, {})))
        placed += [(n * writes / careless, self._careless(n)) for n in range(careless)]
        placed += [(n * writes / held, self._held(n)) for n in range(held)]
        return [request for _place, request in sorted(placed, key=lambda pair: pair[0])]

    def _is_due_loose_keys(self, write: Request) -> bool:
        return self.planned[write.tenant, write.tool] % LOOSE_KEYS_EVERY == 1

    def _careless(self, number: int) -> Request:
        """Each tenant in turn calls each of the tools."""
        turn, kind = divmod(number, len(CARELESS))
        tenant, tool = self.tenants[turn % len(self.tenants)], CARELESS[kind]
        if tool in CARELESS_READS:
            return Request(tenant, tool, {})
        write = self._keyed(tenant, tool, {})
        write.arguments = {"note": write.key}
        return write

    def _held(self, number: int) -> Request:
        """Each tenant in turn has a write with each of the fates."""
        turn, kind = divmod(number, len(FATES))
        tenant = self.tenants[turn % len(self.tenants)]
        write = self._keyed(tenant, HELD, {})
        write.arguments, write.fate = _note(tenant, write.key), FATES[kind]
        return write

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
            write.arguments = _note(tenant, write.key)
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
        moves = [{"sku": sku, "delta": self.chance.randint(1, 9)} for sku in self._skus(tenant, 5)]
        moves.append({"sku": job_sku(number), "delta": 1})
        return self._keyed(tenant, JOB, {"adjustments": moves, "reason": "Drill"})

    def _skus(self, tenant: Tenant, count: int) -> list[str]:
        numbers = self.chance.sample(range(101, 221), count)
        return [f"{tenant.slug[:3].upper()}-{number}" for number in numbers]
