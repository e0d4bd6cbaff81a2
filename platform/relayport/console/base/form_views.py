from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.utils import unquote
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.utils.translation import gettext_lazy as _
from django.views.generic import TemplateView

from relayport.console.base.fields import limit_pickers
from relayport.console.base.stale import merge_edits, report_conflicts, report_merge, touched_values
from relayport.console.base.views import Page
from relayport.console.links import admin_url

CLASH = _("Someone else changed this at the same moment. Please try again.")


def add_refusal(form: forms.BaseForm, refusal: ValidationError | IntegrityError) -> None:
    """Show what a use case refused, beside its field if the form has that."""
    if isinstance(refusal, IntegrityError):
        form.add_error(None, CLASH)
        return
    for field, problems in refusal.update_error_dict({}).items():
        form.add_error(field if field in form.fields else None, problems)


class FormHandling(TemplateView):
    """A form, or with no fields a confirmation. What the use case refuses shows on the form."""

    form_class: type[forms.BaseForm] = forms.Form
    submit_label: Any = _("Save")
    dangerous = False
    # Off for a use case that commits in batches, since it would hold up all sealing until its end.
    is_atomic = True
    # When `save` is called: the cleaned values that the user touched. An edit saves only these.
    changes: dict[str, Any]

    def save(self, form: Any) -> HttpResponseBase:
        """Call the use case. In a transaction if `is_atomic`; return `done()` or `show_once()`."""
        raise NotImplementedError

    def get_initial(self) -> dict[str, Any]:
        return {}

    def get_form(self, **bound: Any) -> forms.BaseForm:
        return self.form_class(initial=self.get_initial(), **bound)

    def restrict(self, form: forms.BaseForm) -> forms.BaseForm:
        """Narrow the form's choices to what this person may see."""
        return form

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self.show_form(self.restrict(self.get_form()))

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        form = self.restrict(self.get_form(data=request.POST, files=request.FILES))
        edits = merge_edits(form)
        form.full_clean()
        report_conflicts(form, edits)
        if form.is_valid():
            self.changes = touched_values(form, edits)
            try:
                with transaction.atomic() if self.is_atomic else nullcontext():
                    response = self.save(form)
            except (ValidationError, IntegrityError) as refusal:
                add_refusal(form, refusal)
            else:
                report_merge(request, form, edits)
                return response
        return self.show_form(form)

    def show_form(self, form: forms.BaseForm) -> HttpResponse:
        return self.render_to_response(self.get_context_data(form=form))


class ButtonHandling(FormHandling):
    """What a button posts to. It has no page: a refusal shows where the person came from."""

    http_method_names = ["post"]
    back_url: Any

    def show_form(self, form: forms.BaseForm) -> HttpResponse:
        for problems in form.errors.values():
            for problem in problems:
                messages.error(self.request, str(problem))
        return HttpResponseRedirect(self.back_url)


class FormPage(Page, FormHandling):
    template_name = "console/form.html"

    def restrict(self, form: forms.BaseForm) -> forms.BaseForm:
        return limit_pickers(form, self.access)


class ActionPage(FormPage, ButtonHandling):
    pass


class RecordPage(FormPage):
    """Something done to one record. List it in the `record_pages` of the record's admin.

    Its button is on the record's page. Add `ActionPage` for a button that acts with no page.
    """

    model_admin: Any = None
    # The button's text, if it is not the title. With neither, there is no button.
    label: Any = ""
    icon = ""
    # Whether each row of the list has the button too.
    in_rows = False

    @classmethod
    def is_offered(cls, record: Any) -> bool:
        """Whether to draw the button. The use case still refuses what cannot be done."""
        return True

    @classmethod
    def question_for(cls, record: Any) -> str:
        """What the browser asks before an `ActionPage`'s button acts."""
        return ""

    def admit(self, access: Any, request: Any) -> None:
        super().admit(access, request)
        self.record  # noqa: B018 (a missing record is a 404 before anything else happens)

    @cached_property
    def record(self) -> Any:
        return self.model_admin.get_object(self.request, unquote(self.kwargs["object_id"]))

    def get_back_url(self) -> str:
        return admin_url(self.record)


class BulkPage(FormPage):
    """An admin action that asks something first. Put `as_action()` in the admin's `actions`."""

    template_name = "console/bulk_form.html"
    rows: Any = None

    @classmethod
    def as_action(cls, label: Any = "") -> Callable[..., Any]:
        @admin.action(description=label or cls.title, permissions=[cls.needs])
        def action(model_admin: Any, request: HttpRequest, rows: QuerySet[Any]) -> Any:
            return cls.as_view(rows=rows)(request)

        action.__name__ = cls.__name__
        return action

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        # Only the list's own form says which of its action bars was used.
        return self.get(request) if "index" in request.POST else super().post(request)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        names = ("action", "select_across", admin.helpers.ACTION_CHECKBOX_NAME)
        chosen = [(name, value) for name in names for value in self.request.POST.getlist(name)]
        return super().get_context_data(chosen=chosen, **kwargs)

    def get_back_url(self) -> str:
        return self.request.get_full_path()
