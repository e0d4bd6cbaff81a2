from contextlib import suppress
from typing import Any
from uuid import UUID

from django.contrib import admin
from django.core.exceptions import BadRequest, ValidationError
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.template.defaultfilters import floatformat
from django.urls import URLPattern, path
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from relayport.console.access import Can, staff_access
from relayport.console.audit import columns, seal_pages
from relayport.console.audit.changelist import LogChangeList
from relayport.console.audit.filters import AuditFilters
from relayport.console.audit.reading import csv_download, export_name, find_chain, readable
from relayport.console.audit.seal_filters import SealFilters
from relayport.console.audit.stories import story_of
from relayport.console.base.columns import link, time_column, two_lines
from relayport.console.base.model_admin import ConsoleAdmin
from relayport.console.links import admin_url
from relayport.console.site import show_tenant, shown_tenant, site
from relayport.console.templatetags.console import badge, tone
from relayport_tenants.audit import keys
from relayport_tenants.audit.erasure import RETENTION_DAYS
from relayport_tenants.audit.models import UNSEALED, AuditEntry, Chain
from relayport_tenants.audit.outcomes import with_final_outcome
from relayport_tenants.audit.sealing import open_chain
from relayport_tenants.models import Tenant


class LogAdmin(ConsoleAdmin):
    """For reading rows that may belong to no tenant, or to one that has been deleted."""

    fields = ["id"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return readable(staff_access(request), self.model.objects.all())

    def tenant_of(self, record: Any) -> Tenant | None:
        return Tenant.objects.filter(pk=record.tenant_id).first()

    def get_record_context(self, record: Any) -> dict[str, Any]:
        raise NotImplementedError

    def render_change_form(self, request: Any, context: Any, *args: Any, **options: Any) -> Any:
        context |= self.get_record_context(context["original"])
        return super().render_change_form(request, context, *args, **options)

    def list_route(self, name: str, view: Any) -> URLPattern:
        route = f"{self.opts.app_label}_{self.opts.model_name}_{name}"
        return path(f"{name}/", self.admin_site.admin_view(view), name=route)


@admin.register(AuditEntry, site=site)
class AuditEntryAdmin(LogAdmin):
    title = _("Audit log")
    filterset_class = AuditFilters
    sortable_by = ()
    change_list_template = "console/audit/log.html"
    change_form_template = "console/audit/entry.html"

    def get_urls(self) -> list[URLPattern]:
        return [self.list_route("export", require_POST(self.export_view)), *super().get_urls()]

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[LogChangeList]:
        return LogChangeList

    def get_list_display(self, request: HttpRequest) -> Any:
        tenant = [] if shown_tenant(request) else [columns.slug]
        return [columns.time, *tenant, *columns.AFTER_TENANT]

    def _asked_chain(self, request: HttpRequest) -> Chain | None:
        """If its tenant still exists, the page is that tenant's."""
        try:
            chain_id = UUID(request.GET.get("chain", "").strip())
        except ValueError:  # The filter set says what is wrong with it.
            return None
        chain = find_chain(staff_access(request), chain_id)
        if tenant := self.tenant_of(chain):
            show_tenant(request, tenant)
        return chain

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        chain = self._asked_chain(request)
        response: Any = super().changelist_view(request, extra_context)
        if context := getattr(response, "context_data", None):
            tenant = shown_tenant(request)
            # If it has no chain yet and sealing is busy, the entries can still be shown.
            with suppress(ValidationError):
                context["chain"] = chain or (tenant and open_chain(tenant))
            context["carried_filters"] = ["view", "chain", *(["tenant"] if tenant else [])]
        return response

    def export_view(self, request: HttpRequest) -> HttpResponseBase:
        """Takes the list's own query string."""
        access = staff_access(request)
        access.require(Can.EXPORT_AUDIT)
        self._asked_chain(request)
        self._show_asked_tenant(request)
        filters = AuditFilters(request.GET, self.get_queryset(request), request=request)
        if not filters.is_valid():
            raise BadRequest(" ".join(e for errors in filters.errors.values() for e in errors))
        return csv_download(access.staff, filters, shown_tenant(request))

    def record_title(self, record: AuditEntry) -> str:
        return record.tool or record.get_kind_display()

    def get_record_context(self, record: AuditEntry) -> dict[str, Any]:
        entry = with_final_outcome(AuditEntry.objects.all()).get(pk=record.pk)
        return {"entry": entry, "story": story_of([entry])}


@admin.register(Chain, site=site)
class ChainAdmin(LogAdmin):
    title = _("Seals")
    lead = _(
        "Each tenant's entries form a signed chain. An export of one can be proved whole, offline."
    )
    filterset_class = SealFilters
    list_display = [
        "name",
        "soundness",
        "entries",
        time_column("signed_at", _("Last sealed"), relative=True),
        time_column("checked_at", _("Last checked"), relative=True),
    ]
    ordering = ["tenant_slug"]
    record_pages = {
        "check": seal_pages.Check,
        "export": seal_pages.Export,
        "erase": seal_pages.Erase,
        "expire": seal_pages.Expire,
    }
    change_list_template = "console/audit/seals.html"
    change_form_template = "console/audit/seal.html"

    def get_urls(self) -> list[URLPattern]:
        return [self.list_route("public_key", seal_pages.PublicKey.as_view()), *super().get_urls()]

    @admin.display(description=_("Chain"), ordering="tenant_slug")
    def name(self, chain: Chain) -> str:
        return str(chain)

    @admin.display(description=_("State"))
    def soundness(self, chain: Chain) -> str:
        key = "" if chain.key == keys.current_key() else badge(_("Earlier key"), "warn")
        state = badge(chain.state.label, tone(chain.state))
        return two_lines(format_html("{} {}", state, key), chain.fault)

    @admin.display(description=_("Entries sealed"), ordering="length")
    def entries(self, chain: Chain) -> str:
        return link(admin_url(AuditEntry, chain=chain.pk), floatformat(chain.length, "0g"))

    def get_record_context(self, record: Chain) -> dict[str, Any]:
        export = export_name(record.tenant_slug, "jsonl")
        return {
            "chain": record,
            "command": f"relayport audit verify {export} --public-key relayport.pem",
            "kept": record.length - record.expired_through,
            "waiting": AuditEntry.objects.filter(UNSEALED, Q(tenant_id=record.tenant_id)).count(),
            "check_is_due": record.check_due_at <= timezone.now(),
            "retention_days": RETENTION_DAYS.value,
            "current_key": keys.current_key(),
        }
