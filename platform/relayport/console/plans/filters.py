from django.utils.translation import gettext_lazy as _

from relayport.console.base.filters import Filters, SearchFilter


class PlanFilters(Filters):
    q = SearchFilter(["name__icontains", "description__icontains"], _("Name or description"))
