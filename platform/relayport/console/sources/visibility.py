from django.db.models import Q, QuerySet

from relayport.console.access import Access
from relayport_tools.models import ToolSwitch
from relayport_tools.sources.models import Connection, Source, SourceTool


def visible_sources(access: Access) -> QuerySet[Source]:
    """The sources that a person may know of. A source may be one customer's own system.

    Someone limited to some tenants knows those that the tenants are connected to, or whose tools
    are switched on for one of them. A plan does not count, since other customers share it.
    """
    sources = Source.objects.order_by("name")
    if access.all_tenants:
        return sources
    switched_on = access.limit(ToolSwitch.objects.filter(enabled=True)).values("tool")
    given = SourceTool.objects.filter(name__in=switched_on)
    connected = access.limit(Connection.objects.all())
    return sources.filter(Q(pk__in=connected.values("source")) | Q(pk__in=given.values("source")))
