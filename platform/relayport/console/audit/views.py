from typing import Any

from django import forms
from django.core.exceptions import BadRequest, ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from relayport.console.access import Access, Can
from relayport.console.audit.reading import ReadsLog, read_cursor
from relayport.console.audit.stories import story_of, story_of_approval
from relayport.console.base.lists import ListPage
from relayport.console.base.moments import SpanForm
from relayport.console.base.views import Page
from relayport_tenants.audit.models import (
    FAILURES,
    MAX_SEARCHABLE_LENGTH,
    OK,
    REFUSALS,
    REPLAYED,
    AuditEntry,
    Chain,
)
from relayport_tenants.audit.sealing import open_chain
from relayport_tenants.audit.search import (
    BULKY,
    VIEWS,
    Position,
    Search,
    entries_at,
    newest,
    newest_positions,
    position_a_page_before,
)
from relayport_tenants.models import Tenant

IN_PANEL = 8
ANY = ("", _("Any"))
# Folded away until one of them is used: the search box covers most of them.
EXACT_FILTERS = ("approval_id", "actor_id", "record_id", "tool", "kind")


def panel(access: Access, tenant: Tenant) -> dict[str, Any]:
    return {"rows": newest(AuditEntry.objects.filter(tenant=tenant), IN_PANEL)}


def _chain_of(tenant: Tenant) -> Chain | None:
    try:
        return open_chain(tenant)
    except ValidationError:  # It has none yet, and sealing is busy. The entries can still be shown.
        return None


class LogFilters(SpanForm):
    outcome = forms.ChoiceField(
        label=_("Outcome"), choices=[ANY, *((c, c) for c in (OK, REPLAYED, *REFUSALS, *FAILURES))]
    )
    approval_id = forms.CharField(label=_("Approval id"), max_length=MAX_SEARCHABLE_LENGTH)
    actor_id = forms.CharField(label=_("Actor id"), max_length=MAX_SEARCHABLE_LENGTH)
    record_id = forms.CharField(label=_("Record id"), max_length=MAX_SEARCHABLE_LENGTH)
    tool = forms.CharField(label=_("Tool"), max_length=MAX_SEARCHABLE_LENGTH)
    kind = forms.ChoiceField(label=_("Kind"), choices=[ANY, *AuditEntry.Kind.choices])
    view = forms.ChoiceField(choices=[(name, name) for name in VIEWS], widget=forms.HiddenInput)
    chain = forms.UUIDField(widget=forms.HiddenInput)
    cursor = forms.CharField(widget=forms.HiddenInput)

    def clean_cursor(self) -> Position | None:
        return read_cursor(text) if (text := self.cleaned_data["cursor"]) else None


class Log(ReadsLog, ListPage):
    title = _("Audit log")
    template_name = "console/audit/log.html"
    filter_form = LogFilters
    search_fields = EXACT_FILTERS[:4]
    search_hint = _("Approval, actor, record or tool")

    def get_rows(self, filters: dict[str, Any]) -> dict[str, Any]:
        filters.pop("page", None)
        tenant, chain_id, after = (filters.pop(key, None) for key in ("tenant", "chain", "cursor"))
        matches = Search(**filters).within(self.entries(tenant, chain_id))
        found = newest_positions(matches, self.per_page + 1, after)
        page, more = found[: self.per_page], len(found) > self.per_page
        earlier = after and position_a_page_before(matches, self.per_page, after)
        tenant = self.tenant if self.is_of_one_tenant else tenant
        return {
            "rows": list(entries_at(page).defer(*BULKY)),
            "next_url": more and self.url_with(cursor=page[-1]),
            "previous_url": after and self.url_with(cursor=earlier or ""),
            "chain": self.find_chain(chain_id) if chain_id else tenant and _chain_of(tenant),
        }

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        context = super().get_context_data()
        query = self.request.GET.copy()
        if self.is_of_one_tenant:
            query["tenant"] = self.tenant.slug
        titles = {"": _("Everything")} | {name: view.title for name, view in VIEWS.items()}
        return context | {
            "ready_views": [
                (title, self.url_with(view=name, cursor=""), name == query.get("view", ""))
                for name, title in titles.items()
            ],
            "exact_filters": EXACT_FILTERS,
            "uses_exact_filters": any(query.get(name) for name in EXACT_FILTERS),
            "export_query": query.urlencode(),
            "zone": timezone.get_current_timezone_name(),
        }


class ExportCsv(Log):
    """Takes the list's own query string."""

    http_method_names = ["post"]
    needs = Can.EXPORT_AUDIT

    def post(self, request: HttpRequest) -> HttpResponseBase:
        form = self.get_filter_form()
        if not form.is_valid():
            raise BadRequest(" ".join(str(e) for errors in form.errors.values() for e in errors))
        terms = form.cleaned_data
        return self.csv_download(**{key: terms[key] for key in terms.keys() - {"page", "cursor"}})


class Entry(ReadsLog, Page):
    template_name = "console/audit/entry.html"
    queryset: QuerySet[Any] = AuditEntry.objects.all()

    def get_title(self) -> str:
        return self.record.tool or self.record.get_kind_display()

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(
            entry=self.record,
            story=story_of([self.record]),
            owner=self.access.tenants.filter(pk=self.record.tenant_id).first(),
        )


class Approval(ReadsLog, Page):
    """The id is in the query, since it may hold any character. It outlives its tenant."""

    template_name = "console/audit/approval.html"

    def get_title(self) -> str:
        return _("Approval %(id)s") % {"id": self.request.GET.get("id", "")}

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        entries = self.entries().filter(tenant_id=self.kwargs["tenant_id"])
        story = story_of_approval(entries, self.request.GET.get("id", ""))
        owner = self.access.tenants.filter(pk=self.kwargs["tenant_id"]).first()
        return super().get_context_data(story=story, entry=story.main_entry, owner=owner)
