"""What the pages and the API share: whose entries one may read, cursors and downloads."""

from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.http import Http404, StreamingHttpResponse
from django.utils import timezone
from django.utils.translation import gettext as _

from relayport.console.access import Can
from relayport.console.base.guarded import Guarded
from relayport.console.downloads import Download
from relayport_tenants.audit.exports import export_chain, export_csv
from relayport_tenants.audit.models import AuditEntry, Chain
from relayport_tenants.audit.search import Position, Search
from relayport_tenants.models import Tenant

CHAINS_BY_STATE = {
    Chain.State.SEALED.value: Q(fault=""),
    "faulty": ~Q(fault=""),
}


class ReadsLog(Guarded):
    def visible(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        """For entries and chains, some of which belong to no tenant."""
        rows = super().visible(rows)
        return rows if self.access.can(Can.VIEW_PLATFORM) else rows.filter(tenant__isnull=False)

    def entries(
        self, tenant: Tenant | None = None, chain: UUID | None = None
    ) -> QuerySet[AuditEntry]:
        """A chain is how one names a deleted tenant, or no tenant."""
        entries = self.visible(AuditEntry.objects.all())
        if chain:
            entries = entries.filter(tenant_id=self.find_chain(chain).tenant_id)
        return entries.filter(tenant=tenant) if tenant else entries

    def find_chain(self, chain_id: UUID) -> Chain:
        if chain := self.visible(Chain.objects.filter(pk=chain_id)).first():
            return chain
        raise Http404(_("There is no chain %(id)s.") % {"id": chain_id})

    def csv_download(
        self, tenant: Tenant | None = None, chain: UUID | None = None, **terms: Any
    ) -> StreamingHttpResponse:
        lines = export_csv(self.staff, self.entries(tenant, chain), Search(**terms), tenant=tenant)
        return _download(lines, tenant.slug if tenant else "search", "csv", "text/csv")

    def chain_download(self, chain: Chain) -> StreamingHttpResponse:
        lines = export_chain(self.staff, chain)
        return _download(lines, chain.tenant_slug, "jsonl", "application/jsonl")


def read_cursor(text: str) -> Position:
    try:
        return Position.parse(text)
    except (ValueError, OverflowError) as error:
        message = _("This cursor is not one of ours. Start again without it.")
        raise ValidationError(message) from error


def export_name(name: str, suffix: str) -> str:
    return f"audit-{name or 'staff'}-{timezone.localdate()}.{suffix}"


def _download(lines: Iterator[bytes], name: str, suffix: str, kind: str) -> StreamingHttpResponse:
    return Download(lines, export_name(name, suffix), f"{kind}; charset=utf-8")
