from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext_lazy as _

from relayport.console.access import Can, staff_access
from relayport.console.base.columns import link, tenant_link, time_column, two_lines
from relayport.console.base.form_views import ActionPage, RecordPage
from relayport.console.base.model_admin import ConsoleAdmin
from relayport.console.blocks.filters import BlockFilters
from relayport.console.links import admin_url
from relayport.console.site import shown_tenant, site
from relayport.members import block_person
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.members.blocking import is_erased, unblock_actor
from relayport_tenants.models import BlockedActor

since = time_column("created_at", _("Since"))


def name_of(block: BlockedActor) -> Any:
    return _("An erased person") if is_erased(block) else block.actor_id


class BlockForm(forms.ModelForm):
    class Meta:
        help_texts = {"actor_id": _("The person's id, exactly as the audit log has it.")}


class Unblock(ActionPage, RecordPage):
    needs = Can.OPERATE
    label = _("Unblock")
    in_rows = True

    def save(self, form: forms.Form) -> HttpResponse:
        unblock_actor(self.staff, self.record)
        message = _("%(person)s is no longer blocked.") % {"person": name_of(self.record)}
        # The block's own page is gone, so that is no place to go back to.
        is_gone = self.back_url.startswith(admin_url(self.record))
        return self.done(message, self.get_back_url() if is_gone else "")

    def get_back_url(self) -> str:
        return admin_url(BlockedActor, tenant=self.record.tenant.slug)


@admin.register(BlockedActor, site=site)
class BlockedActorAdmin(ConsoleAdmin):
    title = _("Blocked people")
    lead = _("Calls in their name are refused, whatever the token, and so are their queued jobs.")
    add_label = _("Block a person")
    empty_message = _("Nobody is blocked.")
    needs_to_add = Can.OPERATE
    filterset_class = BlockFilters
    list_display = ["person", tenant_link, "reason", since]
    list_display_links = None
    list_select_related = ["tenant"]
    ordering = ["-pk"]
    form = BlockForm
    record_pages = {"unblock": Unblock}

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return self.get_readonly_fields(request, obj) or ["actor_id", "reason"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ["person", "reason", since] if obj else []

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {"actor_id": request.GET.get("actor_id")}

    def record_title(self, record: BlockedActor) -> Any:
        return name_of(record)

    @admin.display(description=_("Actor id"))
    def person(self, block: BlockedActor) -> str:
        if is_erased(block):
            return two_lines(
                name_of(block), _("Still blocked. Search for the whole id to find it.")
            )
        log = admin_url(AuditEntry, tenant=block.tenant.slug, actor_id=block.actor_id)
        return link(log, block.actor_id)

    def create(self, request: HttpRequest, values: dict[str, Any]) -> HttpResponse:
        tenant: Any = shown_tenant(request)
        block = block_person(staff_access(request).staff, tenant, **values)
        messages.success(request, _("%(person)s is blocked.") % {"person": block.actor_id})
        return HttpResponseRedirect(self.back_url(request))
