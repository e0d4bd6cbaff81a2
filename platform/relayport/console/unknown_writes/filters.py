from django.utils.translation import gettext_lazy as _

from relayport.console.base.filters import SearchFilter, TenantRowFilters


class WriteFilters(TenantRowFilters):
    q = SearchFilter(["tool__icontains", "key", "approval_id"], _("Tool, key or approval id"))
