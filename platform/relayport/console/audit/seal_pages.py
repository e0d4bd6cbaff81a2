"""A chain's state, and what can be done to a whole chain."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from relayport.console.access import Can
from relayport.console.audit.erasing import erase_person
from relayport.console.audit.reading import CHAINS_BY_STATE, ReadsLog, export_name
from relayport.console.base.form_views import ActionPage, FormPage
from relayport.console.base.lists import ListPage
from relayport.console.base.views import Page
from relayport.console.links import page_url
from relayport_tenants.audit import keys
from relayport_tenants.audit.erasure import MAX_DAYS, RETENTION_DAYS, expire_older_than
from relayport_tenants.audit.inspection import check_or_schedule
from relayport_tenants.audit.models import MAX_SEARCHABLE_LENGTH, UNSEALED, Chain


class SealFilters(forms.Form):
    state = forms.ChoiceField(
        label=_("State"),
        choices=[("", _("Any")), ("sealed", _("Sealed")), ("faulty", _("Broken or halted"))],
    )


class Seals(ReadsLog, ListPage):
    title = _("Seals")
    lead = _(
        "Each tenant's entries form a signed chain. An export of one can be proved whole, offline."
    )
    template_name = "console/audit/seals.html"
    queryset = Chain.objects.order_by("tenant_slug", "pk")
    filter_form = SealFilters
    search_fields = ("tenant_slug__icontains",)
    search_hint = _("Slug, also of a deleted tenant")

    def narrow(self, rows: QuerySet[Any], filters: dict[str, Any]) -> QuerySet[Any]:
        return rows.filter(CHAINS_BY_STATE[filters["state"]]) if filters else rows

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(current_key=keys.current_key())


class PublicKey(Page):
    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        headers = {"Content-Disposition": 'attachment; filename="relayport.pem"'}
        return HttpResponse(keys.public_keys_pem(), "application/x-pem-file", headers=headers)


class ChainPage(ReadsLog, Page):
    queryset: QuerySet[Any] = Chain.objects.all()

    def get_back_url(self) -> str:
        return page_url("seal", self.record.pk)


class Seal(ChainPage):
    template_name = "console/audit/seal.html"

    def get_title(self) -> str:
        return str(self.record)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        export = export_name(self.record.tenant_slug, "jsonl")
        return super().get_context_data(
            chain=self.record,
            command=f"relayport audit verify {export} --public-key relayport.pem",
            kept=self.record.length - self.record.expired_through,
            waiting=self.entries().filter(UNSEALED, tenant_id=self.record.tenant_id).count(),
            check_is_due=self.record.check_due_at <= timezone.now(),
            retention_days=RETENTION_DAYS.value,
            current_key=keys.current_key(),
        )


class Export(ChainPage, ActionPage):
    needs = Can.EXPORT_AUDIT
    is_atomic = False

    def save(self, form: forms.Form) -> HttpResponseBase:
        return self.chain_download(self.record)


class Check(ChainPage, ActionPage):
    needs = Can.EXPORT_AUDIT

    def save(self, form: forms.Form) -> HttpResponse:
        if not check_or_schedule(self.record):
            return self.done(_("This chain is long, so it is checked in the background."))
        if not self.record.fault:
            return self.done(_("Every entry matches its seal."))
        messages.error(self.request, _("The check found a fault."))
        return HttpResponseRedirect(self.back_url)


class Removal(ChainPage, FormPage):
    needs = Can.ERASE
    dangerous = True
    is_atomic = False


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
        "Their name, arguments and results go from the log, and from stored answers, jobs and "
        "events. When, which tool and under which approval stay, and the chain still verifies."
    )
    form_class = EraseForm
    submit_label = _("Erase")

    def get_title(self) -> str:
        return _("Erase a person from %(chain)s") % {"chain": self.record}

    def save(self, form: EraseForm) -> HttpResponse:
        actor_id, reference = form.cleaned_data["actor_id"], form.cleaned_data["reference"]
        if not (count := erase_person(self.staff, self.record, actor_id, reference)):
            raise ValidationError({"actor_id": _("No entry here has this actor id.")})
        message = ngettext("Erased %(count)d entry.", "Erased %(count)d entries.", count)
        return self.done(message % {"count": count})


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
