"""What the pages and the API share: whose entries one may read, cursors and downloads."""

from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import Http404, StreamingHttpResponse
from django.utils import timezone
from django.utils.translation import gettext as _

from relayport.console.access import Access, Can
from relayport.console.audit.filters import AuditFilters
from relayport.console.base.guarded import Guarded
from relayport.console.downloads import Download
from relayport_tenants.audit.changes import Staff
from relayport_tenants.audit.exports import export_chain, export_csv
from relayport_tenants.audit.models import Chain
from relayport_tenants.audit.search import Position
from relayport_tenants.models import Tenant


def readable(access: Access, rows: QuerySet[Any]) -> QuerySet[Any]:
    """For entries and chains, some of which belong to no tenant."""
    rows = access.limit(rows)
    return rows if access.can(Can.VIEW_PLATFORM) else rows.filter(tenant__isnull=False)


class ReadsLog(Guarded):
    def visible(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        return super().visible(rows) if self.is_of_one_tenant else readable(self.access, rows)


def find_chain(access: Access, chain_id: UUID) -> Chain:
    if chain := readable(access, Chain.objects.filter(pk=chain_id)).first():
        return chain
    raise Http404(_("There is no chain %(id)s.") % {"id": chain_id})


def csv_download(by: Staff, filters: AuditFilters, tenant: Tenant | None) -> StreamingHttpResponse:
    tenant = tenant or filters.form.cleaned_data["tenant"]
    lines = export_csv(by, filters.qs, filters.search, tenant=tenant)
    return _download(lines, tenant.slug if tenant else "search", "csv", "text/csv")


def chain_download(by: Staff, chain: Chain) -> StreamingHttpResponse:
    return _download(export_chain(by, chain), chain.tenant_slug, "jsonl", "application/jsonl")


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
