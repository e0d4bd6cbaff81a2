from typing import Any

from django import forms
from django.core.exceptions import BadRequest, ValidationError
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.translation import gettext_lazy as _

from relayport.console.audit.filters import AuditFilters
from relayport.console.audit.reading import chain_download, read_cursor
from relayport.console.audit.stories import story_of_approval
from relayport.portal.owner.pages import PAGE_SIZE, OwnerFormPage, OwnerList, OwnerPage
from relayport_tenants.audit import keys
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.audit.outcomes import with_final_outcome
from relayport_tenants.audit.sealing import open_chain
from relayport_tenants.audit.search import BULKY, entries_at, newest_positions


class OfLog(OwnerPage):
    section = "log"
    queryset = AuditEntry.objects.all()


class Log(OfLog, OwnerList):
    template_name = "portal/owner/log.html"
    filterset_class = AuditFilters
    offered_filters = ("q", "view", "access", "since", "until")

    def get_page(self, filters: AuditFilters) -> dict[str, Any]:
        try:
            after = read_cursor(text) if (text := self.request.GET.get("cursor")) else None
        except ValidationError as error:
            raise BadRequest(error.message) from error
        found = newest_positions(filters.matches, PAGE_SIZE + 1, after)
        more = len(found) > PAGE_SIZE and self.with_query("cursor", found[PAGE_SIZE - 1])
        return {"rows": entries_at(found[:PAGE_SIZE]).defer(*BULKY), "more_url": more}


class Entry(OfLog):
    template_name = "portal/owner/entry.html"
    queryset = with_final_outcome(AuditEntry.objects.all())

    def get_title(self) -> str:
        return self.record.tool or self.record.get_kind_display()


class Story(OfLog):
    template_name = "portal/owner/story.html"

    def get_title(self) -> str:
        return _("Approval %(id)s") % {"id": self.kwargs["approval_id"]}

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        story = story_of_approval(self.rows, self.kwargs["approval_id"])
        return super().get_context_data(story=story, **kwargs)


class Export(OfLog, OwnerFormPage):
    template_name = "portal/owner/export.html"
    title = submit_label = _("Export with proof")
    lead = _("Your whole log, signed. Anyone with the public key can prove that it is whole.")
    is_atomic = False

    def save(self, form: forms.Form) -> HttpResponseBase:
        return chain_download(self.by, open_chain(self.tenant))


class PublicKey(OfLog):
    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        headers = {"Content-Disposition": 'attachment; filename="relayport.pem"'}
        return HttpResponse(keys.public_keys_pem(), "application/x-pem-file", headers=headers)
