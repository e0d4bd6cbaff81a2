from datetime import date, datetime, time

from django.db.models import Q
from django.utils.translation import gettext as _

from relayport.sdk import Call, InvalidArguments


def created_between(call: Call, date_from: date | None, date_to: date | None) -> Q:
    """Filter on `created_at` between two dates, inclusive, in the tenant's time zone."""
    if date_from and date_to and date_from > date_to:
        raise InvalidArguments(_("date_from is after date_to."))
    period = Q()
    if date_from:
        period &= Q(created_at__gte=datetime.combine(date_from, time.min, call.tenant.zone))
    if date_to:
        period &= Q(created_at__lte=datetime.combine(date_to, time.max, call.tenant.zone))
    return period
