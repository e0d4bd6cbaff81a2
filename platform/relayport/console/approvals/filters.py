import django_filters
from django import forms
from django.utils.translation import gettext_lazy as _

from relayport.console.base.filters import (
    ChoiceFilter,
    SearchFilter,
    TenantRowFilters,
    since,
    until,
)
from relayport_tools.jobs.models import Approval


class ApprovalFilters(TenantRowFilters):
    q = SearchFilter(["public_id", "job__job_id", "job__tool"], _("Job id, tool or approval id"))
    status = ChoiceFilter(label=_("State"), choices=Approval.Status.choices)
    since = since("created_at")
    until = until("created_at")
    tool = django_filters.CharFilter("job__tool", widget=forms.HiddenInput)
    asked_by = django_filters.CharFilter("asked_by__actor_id", widget=forms.HiddenInput)
