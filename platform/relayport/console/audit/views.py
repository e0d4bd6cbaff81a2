from typing import Any

from django.utils.translation import gettext as _

from relayport.console.access import Access
from relayport.console.audit import columns
from relayport.console.audit.reading import ReadsLog
from relayport.console.audit.stories import story_of_approval
from relayport.console.base.columns import link
from relayport.console.base.views import Page
from relayport.console.links import admin_url
from relayport.console.site import show_tenant
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.audit.search import newest
from relayport_tenants.models import Tenant

IN_PANEL = 8


def panel(access: Access, tenant: Tenant) -> dict[str, Any]:
    entries = newest(AuditEntry.objects.filter(tenant=tenant), IN_PANEL)
    return {"rows": [_cells(entry) for entry in entries]}


def _cells(entry: AuditEntry) -> list[tuple[str, str]]:
    others = [(column.short_description, column(entry)) for column in columns.AFTER_TENANT]
    return [(_("Time"), link(admin_url(entry), columns.time(entry))), *others]


class Approval(ReadsLog, Page):
    """The id is in the query, since it may hold any character. It outlives its tenant."""

    template_name = "console/audit/approval.html"

    def get_title(self) -> str:
        return _("Approval %(id)s") % {"id": self.request.GET.get("id", "")}

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        entries = self.visible(AuditEntry.objects.filter(tenant_id=self.kwargs["tenant_id"]))
        story = story_of_approval(entries, self.request.GET.get("id", ""))
        if tenant := self.access.tenants.filter(pk=self.kwargs["tenant_id"]).first():
            show_tenant(self.request, tenant)
        return super().get_context_data(story=story, entry=story.main_entry)
