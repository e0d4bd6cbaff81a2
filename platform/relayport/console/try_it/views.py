import time
import uuid
from datetime import timedelta
from functools import cached_property
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.core.signing import BadSignature, TimestampSigner
from django.http import Http404, HttpRequest, HttpResponse
from django.utils.translation import get_language
from django.utils.translation import gettext_lazy as _

from relayport.console.access import Can
from relayport.console.base.views import Page
from relayport.console.tools.visibility import (
    visible_states,
)
from relayport.console.try_it.calling import is_live_write, is_unclear, try_tool
from relayport.console.try_it.schema_form import ArgumentsForm, RawArgumentsForm
from relayport.console.try_it.self_test import run_self_test
from relayport_tenants.models import DJANGO_LANGUAGES
from relayport_tools.authoring.definitions import Tool, in_language
from relayport_tools.catalogue.availability import ToolState, enabled_tools
from relayport_tools.contract import MAX_IDENTIFIER_LENGTH
from relayport_tools.selftest.report import Report

# Shorter than the life of an idempotency key, so that no reload outlives its key.
FORM_LIFE = timedelta(hours=12)
SIGNER_SALT = "relayport.try_it"
WORST_FIRST = ("fail", "warn", "pass", "skip")


def title_of(tool: Tool) -> str:
    tags = {django: tag for tag, django in DJANGO_LANGUAGES.items()}
    return in_language(tool.title, tags.get(get_language() or "", "en")) or tool.name


class ChooseTool(Page):
    title = _("Try a tool")
    lead = _("Calls take the same path as the customer's, and are logged under your name.")
    template_name = "console/try_it/choose.html"
    needs = Can.TRY_TOOLS

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        tools = [(tool, title_of(tool)) for tool in enabled_tools(self.tenant)]
        return super().get_context_data(
            groups=[
                (_("Reads"), [pair for pair in tools if not pair[0].is_write]),
                (_("Writes"), [pair for pair in tools if pair[0].is_write]),
            ],
            has_tools=bool(tools),
        )


class CallForm(forms.Form):
    """What goes with the arguments. Its key is made when the form is drawn, so a reload replays."""

    key = forms.CharField(widget=forms.HiddenInput)
    role = forms.CharField(label=_("Act in the role"), max_length=MAX_IDENTIFIER_LENGTH)
    department = forms.CharField(label=_("Act in the department"), max_length=MAX_IDENTIFIER_LENGTH)
    confirm = forms.BooleanField(label=_("Yes, change this tenant's real data"))

    def __init__(self, state: ToolState, is_live: bool, data: Any = None) -> None:
        super().__init__(data)
        self.initial["key"] = TimestampSigner(salt=SIGNER_SALT).sign(uuid.uuid4().hex)
        self.initial["role"] = next(iter(state.allowed_roles), "")
        self.initial["department"] = next(iter(state.allowed_departments), "")
        wanted = {
            "key": state.tool.is_write,
            "role": state.allowed_roles,
            "department": state.allowed_departments,
            "confirm": is_live,
        }
        self.fields = {name: field for name, field in self.fields.items() if wanted[name]}

    def clean_key(self) -> str:
        try:
            return TimestampSigner(salt=SIGNER_SALT).unsign(self.cleaned_data["key"], FORM_LIFE)
        except BadSignature as error:
            raise ValidationError(_("This form is too old. Open the tool again.")) from error


class TryTool(Page):
    template_name = "console/try_it/tool.html"
    needs = Can.TRY_TOOLS

    @cached_property
    def state(self) -> ToolState:
        if state := visible_states(self.access, self.tenant).get(self.kwargs["tool"]):
            return state
        raise Http404(_("There is no tool named %(name)s.") % {"name": self.kwargs["tool"]})

    @property
    def is_live(self) -> bool:
        return is_live_write(self.tenant, self.state.tool)

    def arguments_form(self, data: Any = None) -> ArgumentsForm | RawArgumentsForm:
        shape = RawArgumentsForm if "json" in self.request.GET else ArgumentsForm
        return shape(self.state.tool.input_schema, data)

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self.show(self.arguments_form(), CallForm(self.state, self.is_live))

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        if self.is_live:
            self.access.require(Can.TRY_LIVE_WRITES)
        form = self.arguments_form(request.POST)
        call = CallForm(self.state, self.is_live, request.POST)
        if not all([form.is_valid(), call.is_valid()]):
            _keep_passwords(form)
            return self.show(form, call)
        given, started = call.cleaned_data, time.monotonic()
        trial = try_tool(
            self.access,
            self.tenant,
            self.state.tool,
            form.arguments,
            confirmed=given.get("confirm", False),
            idempotency_key=given.get("key", ""),
            role=given.get("role", ""),
            department=given.get("department", ""),
        )
        milliseconds = round((time.monotonic() - started) * 1000)
        again = CallForm(self.state, self.is_live)
        again.initial.update({name: given[name] for name in given.keys() & {"role", "department"}})
        unclear = "key" in given and is_unclear(self.tenant, given["key"], trial.reply)
        if "key" in given and trial.reply.error and (unclear or not trial.reply.error.final):
            # With a new key, calling again could write a second time.
            again.initial["key"] = request.POST["key"]
            _keep_passwords(form)
        return self.show(form, again, trial=trial, milliseconds=milliseconds, unclear=unclear)

    def show(self, form: forms.Form, call: CallForm, **result: Any) -> HttpResponse:
        context = self.get_context_data(
            title=title_of(self.state.tool),
            lead=self.state.tool.full_description,
            state=self.state,
            form=form,
            call=call,
            is_raw=isinstance(form, RawArgumentsForm),
            is_live=self.is_live,
            may_call=not self.is_live or self.access.can(Can.TRY_LIVE_WRITES),
            **result,
        )
        return self.render_to_response(context)


def _keep_passwords(form: forms.Form) -> None:
    for field in form.fields.values():
        if isinstance(field.widget, forms.PasswordInput):
            field.widget.render_value = True


class SelfTest(Page):
    title = _("Self-test")
    lead = _("Checks this tenant's connector against the contract. It calls read tools only.")
    template_name = "console/try_it/self_test.html"
    needs = Can.OPERATE

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        transport = "rest" if request.POST.get("transport") == "rest" else "mcp"
        try:
            result = _shown(run_self_test(self.staff, self.tenant, request, transport))
        except ValidationError as error:
            result = {"refusal": " ".join(error.messages)}
        return self.render_to_response(self.get_context_data(**result))


def _shown(report: Report) -> dict[str, Any]:
    labels = {"fail": _("Failed"), "warn": _("Warning"), "pass": _("Passed"), "skip": _("Skipped")}
    checks = sorted(report.checks, key=lambda check: WORST_FIRST.index(check.status))
    return {
        "report": report,
        "totals": [(status, labels[status], report.counts[status]) for status in WORST_FIRST],
        "checks": [(check, labels[check.status]) for check in checks],
    }
