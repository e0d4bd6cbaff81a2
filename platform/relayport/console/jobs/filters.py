from typing import Any

import django_filters
from django import forms
from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _

from relayport.console.base.filters import ChoiceFilter, SearchFilter, TenantRowFilters
from relayport_tools.jobs.models import Job
from relayport_tools.jobs.queue import stuck_jobs


class JobFilters(TenantRowFilters):
    q = SearchFilter(["job_id", "tool", "approval_id"], _("Job id, tool or approval id"))
    state = ChoiceFilter(
        label=_("State"), choices=[*Job.Status.choices, ("stuck", _("Stuck"))], method="in_state"
    )
    tool = django_filters.CharFilter(widget=forms.HiddenInput)
    approval_id = django_filters.CharFilter(widget=forms.HiddenInput)

    def in_state(self, jobs: QuerySet[Any], name: str, value: str) -> QuerySet[Any]:
        return jobs & stuck_jobs() if value == "stuck" else jobs.filter(status=value)
