"""Turns a name or an id into conditions on entries, each of which has an index.

Entries that are not yet in the search index are read from the log, and are read first: one that is
indexed meanwhile is then found twice rather than missed.
"""

import re
from collections.abc import Collection, Iterator
from typing import Any

from django.contrib.postgres.expressions import ArraySubquery
from django.db import connection
from django.db.models import (
    BooleanField,
    F,
    Func,
    Max,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    Sum,
    TextField,
    Value,
)
from django.db.models.lookups import In

from relayport_tenants.audit import terms
from relayport_tenants.audit.canonical import Record
from relayport_tenants.audit.models import (
    SEALED,
    SETTLE,
    AuditEntry,
    Chain,
    Person,
    Term,
    searchable,
)
from relayport_tenants.audit.terms import TermKind

# None stands for all. In the list, it stands for the staff changes with no tenant.
Tenants = list[int | None] | None

# Up to this many people get a query each.
FEW_PEOPLE = 3
# Up to this many entries are fetched and sorted. With more, a walk back in time soon fills a page.
FEW_ENTRIES = 10_000
# A search of more tenants than this is treated as one of all.
FEW_TENANTS = 1000

_UNINDEXED = """
SELECT {columns} FROM relayport_audit_auditentry WHERE sequence IS NULL AND ({condition})
UNION
SELECT entry.* FROM relayport_audit_chain AS chain, LATERAL (
    SELECT {columns} FROM relayport_audit_auditentry
    WHERE chain_id = chain.id AND sequence > chain.indexed_through AND sequence <= chain.length
      AND ({condition})
    OFFSET 0
) AS entry
WHERE chain.length > chain.indexed_through
"""
# A rough test, which spares Python most entries. An escape in JSON may stand for any character.
_MAY_HOLD = r"""
strpos(lower({text} COLLATE "C"), %(part)s) > 0 OR strpos({text}, E'\\u') > 0
OR {text} IS NOT NFKC NORMALIZED
"""
_IDS = "concat_ws(' ', call_id, approval_id, record_id, arguments_json)"


class _AnyOf(Func):
    """Unlike IN, it makes Postgres list the ids first and then fetch each."""

    template, arg_joiner = "%(expressions)s::bigint[])", " = ANY("
    output_field = BooleanField()


class _Tested(Func):
    """Makes Postgres test each row against a hash table, where it might have chosen a join."""

    template = "(%(expressions)s) IS TRUE"
    output_field = BooleanField()


def tenants_of(entries: QuerySet[AuditEntry]) -> Tenants:
    """Lets the search index skip other tenants' rows. Only `entries` decides what may be seen."""
    if not entries.query.has_filters():
        return None
    latest = entries.filter(SEALED, tenant_id=OuterRef("tenant_id")).order_by("-at").values("at")
    chains = Chain.objects.alias(latest=Subquery(latest[:1])).filter(latest__isnull=False)
    found: list[int | None] = list(chains.values_list("tenant_id", flat=True)[: FEW_TENANTS + 1])
    if entries.filter(SEALED, tenant=None).order_by("-at").values("at")[:1]:
        found.append(None)
    return found if len(found) <= FEW_TENANTS else None


def _within(tenants: Tenants, field: str) -> Q:
    if tenants is None:
        return Q()
    return Q((f"{field}__in", tenants)) | (Q((field, None)) if None in tenants else Q())


def with_term(tenants: Tenants, text: object, *kinds: TermKind) -> list[Q]:
    """Conditions with `terms__` join the index; `search` then reads in that index's order."""
    digests = {terms.digest(kind, text) for kind in kinds}
    recent = _unindexed(terms.FIELDS, _MAY_HOLD.format(text=_IDS), part=_plain_part(str(text)))
    ids = [entry["id"] for entry in recent if digests & terms.terms_of(entry).keys()]
    within = _within(tenants, "terms__tenant_id")
    return [*_with_ids(ids), *(Q(terms__digest=digest) & within for digest in digests)]


def overruled() -> Q:
    """The writes whose final outcome may differ from the one in their entry."""
    endings = "kind = 'job' AND outcome <> 'ok' OR tool = %(settle)s"
    calls = [entry["call_id"] for entry in _unindexed(["call_id"], endings, settle=SETTLE)]
    recent = _unindexed(["id"], "call_id = ANY(%(calls)s)", calls=calls) if calls else ()
    digests = [terms.OVERRULED, *(terms.digest("call", call_id) for call_id in calls)]
    found = Q(_AnyOf("pk", _listed([entry["id"] for entry in recent])))
    indexed = Term.objects.filter(digest__in=digests).values("entry_id")
    return found | Q(_AnyOf("pk", ArraySubquery(indexed)))


def by_people(tenants: Tenants, text: str, *, or_name: bool) -> list[Q]:
    """The entries of whoever has this id or, with `or_name`, this in their name."""
    folded = terms.fold(text)
    if not folded:
        return []
    columns = ("id", "actor_id", "actor_json")
    condition = _MAY_HOLD.format(text="concat_ws(' ', actor_id, actor_json)")
    recent = [
        entry["id"]
        for entry in _unindexed(columns, condition, part=_plain_part(text))
        if folded == terms.fold(entry["actor_id"])
        or (or_name and folded in terms.name_in(entry["actor_json"]))
    ]
    named = Q(folded_name__contains=folded) if or_name else Q()
    people = Person.objects.filter(Q(folded_id=folded) | named, _within(tenants, "tenant_id"))
    return [
        *_with_ids(recent),
        *_by_indexed_people(tenants, people.exclude(actor_id="")),
        *(_by_people_with_no_id(people.filter(actor_id="")) if or_name else ()),
    ]


def _by_people_with_no_id(people: QuerySet[Person]) -> list[Q]:
    few = people.values_list("pk", flat=True)[: FEW_PEOPLE + 1]
    if len(few) <= FEW_PEOPLE:
        return [Q(terms__digest=key) for key in few]
    return [Q(pk__in=Term.objects.filter(digest__in=people.values("pk")).values("entry_id"))]


def _by_indexed_people(tenants: Tenants, people: QuerySet[Person]) -> list[Q]:
    has_actor = searchable("actor_id") & ~Q(actor_id="")
    few = people.values_list("tenant_id", "actor_id")[: FEW_PEOPLE + 1]
    if len(few) <= FEW_PEOPLE:
        return [has_actor & Q(tenant_id=tenant, actor_id=actor) for tenant, actor in set(few)]

    # An id means one person only within its tenant.
    pair = Func(
        F("tenant_id"), Value(":"), F("actor_id"), function="concat", output_field=TextField()
    )
    theirs = Q(_Tested(In(pair, Subquery(people.values(pair=pair)))))
    totals = people.aggregate(count=Sum("entries", default=0), last=Max("last_at"))
    if totals["count"] > FEW_ENTRIES:
        return [theirs & Q(at__lte=totals["last"])]
    actors = sorted(set(people.values_list("actor_id", flat=True)))
    sealed = AuditEntry.objects.filter(SEALED, has_actor, _within(tenants, "tenant_id"))
    ids = sealed.filter(theirs, actor_id__in=actors).values("pk")
    return [Q(_AnyOf("pk", ArraySubquery(ids)))]


def _unindexed(columns: Collection[str], condition: str, **values: Any) -> Iterator[Record]:
    with connection.cursor() as cursor:
        cursor.execute(_UNINDEXED.format(columns=", ".join(columns), condition=condition), values)
        for row in cursor:
            yield dict(zip(columns, row, strict=True))


def _plain_part(text: str) -> str:
    """The longest part that Postgres folds as we do, in any locale, and JSON does not escape."""
    kept = (c if c.isascii() or (c.isalnum() and c.upper() == c) else " " for c in terms.fold(text))
    # "ss" may have been "ß".
    return max(re.split(r'[\x00-\x20"\\]|s{2,}|^s|s$', "".join(kept)), key=len)


def _listed(ids: list[int]) -> Value:
    return Value("{" + ",".join(map(str, ids)) + "}")


def _with_ids(ids: list[int]) -> list[Q]:
    return [Q(_AnyOf("pk", _listed(ids)))] if ids else []
