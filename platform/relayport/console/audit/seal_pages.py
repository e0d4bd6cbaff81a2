"""What can be done to a whole chain."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db.transaction import non_atomic_requests
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from relayport.console.access import Can
from relayport.console.audit.erasing import erase_person, other_chains, what_stays
from relayport.console.audit.reading import chain_download
from relayport.console.base.form_views import ActionPage, RecordPage
from relayport.console.base.views import Page
from relayport_tenants.audit import keys
from relayport_tenants.audit.erasure import MAX_DAYS, expire_older_than
from relayport_tenants.audit.inspection import check_or_schedule
from relayport_tenants.audit.models import MAX_SEARCHABLE_LENGTH, Chain


class PublicKey(Page):
    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        headers = {"Content-Disposition": 'attachment; filename="relayport.pem"'}
        return HttpResponse(keys.public_keys_pem(), "application/x-pem-file", headers=headers)


class Export(RecordPage, ActionPage):
    label = _("Export with proof")
    icon = "arrow-down-tray"
    in_rows = True
    needs = Can.EXPORT_AUDIT
    is_atomic = False

    def save(self, form: forms.Form) -> HttpResponseBase:
        return chain_download(self.staff, self.record)


class Check(RecordPage, ActionPage):
    label = _("Check now")
    icon = "clipboard-document-check"
    needs = Can.EXPORT_AUDIT

    def save(self, form: forms.Form) -> HttpResponse:
        if not check_or_schedule(self.record):
            return self.done(_("This chain is long, so it is checked in the background."))
        if not self.record.fault:
            return self.done(_("Every entry matches its seal."))
        messages.error(self.request, _("The check found a fault."))
        return HttpResponseRedirect(self.back_url)


class Removal(RecordPage):
    needs = Can.ERASE
    dangerous = True
    is_atomic = False

    @classmethod
    def as_view(cls, **options: Any) -> Any:
        """It commits in batches, even in a host that has `ATOMIC_REQUESTS`."""
        return non_atomic_requests(super().as_view(**options))


class EraseForm(forms.Form):
    actor_id = forms.CharField(
        label=_("Actor id"),
        max_length=MAX_SEARCHABLE_LENGTH,
        help_text=_("As the log shows it. For staff, it is staff: and the user name."),
    )
    reference = forms.CharField(
        label=_("Reference"),
        max_length=200,
        required=False,
        help_text=_("Such as the number of the request. It stays in the log, so name nobody."),
    )
    understood = forms.BooleanField(label=_("I understand that this cannot be undone"))


class Erase(Removal):
    lead = _(
        "Their name, arguments and results go from this chain, and from stored answers, "
        "jobs and events. The chain still verifies."
    )
    template_name = "console/audit/erase.html"
    form_class = EraseForm
    submit_label = _("Erase")
    # Known once the person has been named.
    others: list[Chain] | None = None

    def get_title(self) -> str:
        return _("Erase a person from %(chain)s") % {"chain": self.record}

    def save(self, form: EraseForm) -> HttpResponse:
        actor_id, reference = form.cleaned_data["actor_id"], form.cleaned_data["reference"]
        count = erase_person(self.staff, self.record, actor_id, reference)
        self.others = other_chains(self.record, actor_id, self.access.tenant_ids)
        if not count:
            raise ValidationError({"actor_id": _("No entry here has this actor id.")})
        return self.render_to_response(self.get_context_data(erased=count))

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(what_stays=what_stays(), others=self.others, **kwargs)


class ExpireForm(forms.Form):
    older_than_days = forms.IntegerField(
        label=_("Older than this many days"), min_value=0, max_value=MAX_DAYS
    )
    understood = forms.BooleanField(label=_("I understand that this cannot be undone"))


class Expire(Removal):
    lead = _("The chain still verifies, and records who deleted how many. Export it first.")
    form_class = ExpireForm
    submit_label = _("Delete")

    def get_title(self) -> str:
        return _("Delete old entries of %(chain)s") % {"chain": self.record}

    def save(self, form: ExpireForm) -> HttpResponse:
        count = expire_older_than(self.staff, self.record, form.cleaned_data["older_than_days"])
        message = ngettext("Deleted %(count)d entry.", "Deleted %(count)d entries.", count)
        return self.done(message % {"count": count})
