from typing import Any

from django import forms
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _

from relayport.console.access import Access, Can
from relayport.console.base.each_row import EachRowPage
from relayport.console.base.form_views import ActionPage, RecordPage
from relayport_tenants.models import Tenant
from relayport_tools.jobs.ending import cancel_job
from relayport_tools.jobs.models import Job

IN_PANEL = 5


def panel(access: Access, tenant: Tenant) -> dict[str, Any]:
    return {"jobs": tenant.jobs.defer("arguments").order_by("-pk")[:IN_PANEL]}


class Cancel(ActionPage, RecordPage):
    label = _("Cancel job")
    needs = Can.OPERATE
    in_rows = True

    @classmethod
    def is_offered(cls, record: Job) -> bool:
        return record.can_be_cancelled

    @classmethod
    def question_for(cls, record: Job) -> str:
        return str(_("Cancel this job?"))

    def save(self, form: forms.Form) -> HttpResponse:
        cancel_job(self.staff, self.record)
        return self.done(_("The job is cancelled. None of its changes are kept."))


class CancelMany(EachRowPage):
    title = _("Cancel jobs")
    needs = Can.OPERATE
    dangerous = True

    def act(self, row: Job, **values: Any) -> None:
        cancel_job(self.staff, row)
