"""How a write ended in the end.

An entry keeps what its caller was told. A job that the call started, or a person who settles it,
has the last word, in a later entry with the same call id.
"""

from django.db.models import Case, F, OuterRef, Q, QuerySet, Subquery, TextField, Value, When
from django.db.models.functions import Coalesce
from django.db.models.lookups import In

from relayport_tenants.audit.models import ENDING, OK, AuditEntry
from relayport_tenants.base.errors import NotCarriedOut

WRITE = Q(kind__in=["call", "job"], access="write")

_VERDICT = Case(
    When(kind="job", then=F("outcome")),
    When(access="write", then=Value(OK)),
    # An older settlement has its verdict only in its details or, once they are erased, its record.
    When(arguments_json__contains='"carried_out":true', then=Value(OK)),
    When(~Q(record_id="") & Q(arguments_json=""), then=Value(OK)),
    default=Value(NotCarriedOut.code),
    output_field=TextField(),
)
_endings = AuditEntry.objects.filter(ENDING, call_id=OuterRef("call_id")).order_by("-id")
_last_word = Subquery(_endings.values(verdict=_VERDICT)[:1])
FINAL_OUTCOME = Case(
    When(WRITE, then=Coalesce(_last_word, "outcome", output_field=TextField())),
    default=F("outcome"),
    output_field=TextField(),
)


def with_final_outcome(entries: QuerySet[AuditEntry]) -> QuerySet[AuditEntry]:
    """Gives each entry a `final_outcome`."""
    return entries.annotate(final_outcome=FINAL_OUTCOME)


def ending_as(*outcomes: str) -> Q:
    # Postgres takes a bare comparison to match very few rows, and then sorts all that do.
    return Q(Case(When(In(FINAL_OUTCOME, outcomes), then=True), default=False))


# One entry for each write that took effect.
CARRIED_OUT = Q(kind="call", access="write") & ending_as(OK)
