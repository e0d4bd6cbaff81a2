from contextlib import nullcontext
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.utils.translation import gettext_lazy as _

from relayport.console.pages.base import Page
from relayport.console.pages.fields import limit_pickers

CLASH = _("Someone else changed this at the same moment. Please try again.")


class FormPage(Page):
    """A form, or with no fields a confirmation. What the use case refuses shows on the form."""

    template_name = "console/form.html"
    form_class: type[forms.BaseForm] = forms.Form
    submit_label: Any = _("Save")
    dangerous = False
    # Off for a use case that commits in batches, since it would hold up all sealing until its end.
    is_atomic = True

    def save(self, form: Any) -> HttpResponseBase:
        """Call the use case. In a transaction if `is_atomic`; return `done()` or `show_once()`."""
        raise NotImplementedError

    def get_initial(self) -> dict[str, Any]:
        return {}

    def get_form(self, **bound: Any) -> forms.BaseForm:
        return self.form_class(initial=self.get_initial(), **bound)

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self.show_form(limit_pickers(self.get_form(), self.access))

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        form = limit_pickers(self.get_form(data=request.POST, files=request.FILES), self.access)
        if form.is_valid():
            try:
                with transaction.atomic() if self.is_atomic else nullcontext():
                    return self.save(form)
            except ValidationError as error:
                for field, problems in error.update_error_dict({}).items():
                    form.add_error(field if field in form.fields else None, problems)
            except IntegrityError:
                form.add_error(None, CLASH)
        return self.show_form(form)

    def show_form(self, form: forms.BaseForm) -> HttpResponse:
        return self.render_to_response(self.get_context_data(form=form))


class ActionPage(FormPage):
    """What a button posts to. It has no page: a refusal shows where the person came from."""

    http_method_names = ["post"]

    def show_form(self, form: forms.BaseForm) -> HttpResponse:
        for problems in form.errors.values():
            for problem in problems:
                messages.error(self.request, str(problem))
        return HttpResponseRedirect(self.back_url)
