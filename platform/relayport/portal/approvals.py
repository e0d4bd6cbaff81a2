"""Held writes: the approvers' inbox, a member's own requests, and the page of one request."""

from functools import cached_property
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import get_object_or_404
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from relayport.console.templatetags.console import in_my_language
from relayport.portal.arguments import readable
from relayport.portal.links import portal_url
from relayport.portal.pages import PortalFormPage, PortalPage
from relayport_tools.approvals import deciding
from relayport_tools.approvals.reading import arguments_of, outcome_of
from relayport_tools.catalogue import registry
from relayport_tools.jobs.models import Approval, Job

PAGE_SIZE = 30
RECENT_DECISIONS = 10
JOB_TONES = {Job.Status.SUCCEEDED: "good", Job.Status.FAILED: "bad", Job.Status.CANCELLED: "plain"}


class Request:
    """An approval, in the words that the pages use."""

    def __init__(self, approval: Approval) -> None:
        self.approval, self.job = approval, approval.job
        self.tool = registry.find(self.job.tool)
        self.title = (self.tool and in_my_language(self.tool.title)) or self.job.tool
        is_pending = approval.status == Approval.Status.PENDING
        self.is_waiting = is_pending and approval.expires_at > timezone.now()
        self.is_approved = approval.status == Approval.Status.APPROVED
        self.is_running = self.is_approved and self.job.status not in JOB_TONES
        if self.is_approved:
            self.status = self.job.get_status_display()
            self.tone = JOB_TONES.get(Job.Status(self.job.status), "info")
        else:
            is_overdue = is_pending and not self.is_waiting
            self.status = str(_("Expired")) if is_overdue else approval.get_status_display()
            self.tone = "warn" if self.is_waiting else "plain"

    @property
    def asker(self) -> str:
        if self.approval.asked_by:
            return self.approval.asked_by.name
        actor = self.job.actor or {}
        return str(actor.get("name") or actor.get("id") or "—")


def approvals_of(page: PortalPage) -> QuerySet[Approval]:
    """Approvers see all of their tenant's. Other members see their own."""
    rows = page.tenant.approvals.select_related("job", "asked_by", "decided_by")
    return rows if page.member.may_approve else rows.filter(asked_by=page.member)


class Home(PortalPage):
    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        first = "inbox" if self.member.may_approve else "connect"
        return HttpResponseRedirect(portal_url(first, self.slug))


class RequestList(PortalPage):
    template_name = "portal/requests.html"

    def get_rows(self) -> QuerySet[Approval]:
        raise NotImplementedError

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        rows = self.get_rows().defer("job__arguments")
        page = Paginator(rows, PAGE_SIZE).get_page(self.request.GET.get("page"))
        return super().get_context_data(
            requests=[Request(approval) for approval in page],
            previous_url=page.has_previous() and f"?page={page.number - 1}",
            next_url=page.has_next() and f"?page={page.number + 1}",
            **kwargs,
        )


class Inbox(RequestList):
    needs = "approver"
    title = _("Inbox")
    lead = _("These writes change nothing until someone approves them.")
    extra_context = {"empty": _("Nothing is waiting for approval.")}

    def get_rows(self) -> QuerySet[Approval]:
        rows = approvals_of(self).filter(status=Approval.Status.PENDING, expires_at__gt=Now())
        return rows.order_by("pk")

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        rows = approvals_of(self).filter(decided_by__isnull=False).defer("job__arguments")
        decided = [Request(each) for each in rows.order_by("-decided_at")[:RECENT_DECISIONS]]
        return super().get_context_data(decided=decided, **kwargs)


class OwnRequests(RequestList):
    title = _("My requests")
    extra_context = {"empty": _("When your assistant asks to change something, it shows here.")}

    def get_rows(self) -> QuerySet[Approval]:
        return approvals_of(self).filter(asked_by=self.member).order_by("-pk")


class DecisionForm(forms.Form):
    note = forms.CharField(
        label=_("Note (optional)"),
        required=False,
        max_length=deciding.MAX_NOTE_LENGTH,
        widget=forms.Textarea({"rows": 2}),
    )


class RequestPage(PortalFormPage):
    template_name = "portal/approval.html"
    form_class = DecisionForm
    # Each decision has its own transaction, and one that is refused may still end the request.
    is_atomic = False

    @cached_property
    def approval(self) -> Approval:
        return get_object_or_404(approvals_of(self), public_id=self.kwargs["approval_id"])

    def get_back_url(self) -> str:
        return portal_url("approval", self.slug, self.approval.public_id)

    def save(self, form: Any) -> HttpResponseBase:
        pressed = [name for name in ("approve", "reject", "withdraw") if name in self.request.POST]
        approval, note = self.approval, form.cleaned_data["note"]
        del self.approval  # After a refusal, the page shows what became of the request.
        match pressed:
            case ["approve"]:
                deciding.approve(approval, self.member, note)
            case ["reject"]:
                deciding.reject(approval, self.member, note)
            case ["withdraw"]:
                deciding.withdraw(approval, self.member)
            case _:
                raise ValidationError(_("Press one of the buttons."))
        return HttpResponseRedirect(self.back_url)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        approval, asked = self.approval, Request(self.approval)
        arguments = arguments_of(approval)
        schema = asked.tool.input_schema if asked.tool else {}
        return super().get_context_data(
            title=asked.title,
            asked=asked,
            approval=approval,
            arguments=arguments and readable(arguments, schema),
            is_unreadable=arguments is None,
            outcome=outcome_of(approval) if asked.is_approved else None,
            may_decide=asked.is_waiting and deciding.may_decide(approval, self.member),
            may_withdraw=asked.is_waiting and approval.asked_by == self.member,
            **kwargs,
        )
