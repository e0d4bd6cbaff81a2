from functools import cached_property
from typing import Any

from django import forms
from django.contrib.auth import get_user_model
from django.db.models import QuerySet
from django.http import Http404, HttpResponse
from django.utils.translation import gettext_lazy as _
from rest_framework.generics import get_object_or_404

from relayport.console.access import Can
from relayport.console.base.fields import MomentField, TenantsField
from relayport.console.base.form_views import ActionPage, FormPage
from relayport.console.base.lists import ListPage
from relayport.console.base.views import Page
from relayport.console.links import page_url
from relayport.console.models import ApiKey, Role
from relayport.console.staff import changes as staff
from relayport.console.staff.api_keys import revoke_api_key

ROLE_SUMMARIES = {
    Role.ADMIN: _("Everything, including tokens, live writes and offboarding."),
    Role.SUPPORT: _("Looks, switches tools, retries and tries reads. Never sees a secret."),
    Role.AUDITOR: _("Reads and exports the audit log. Changes nothing."),
}


class GrantForm(forms.Form):
    role = forms.ChoiceField(label=_("Role"), choices=Role, initial=Role.SUPPORT)
    all_tenants = forms.BooleanField(
        label=_("All tenants"),
        required=False,
        help_text=_("Includes tenants that are added later."),
    )
    tenants = TenantsField(
        label=_("Or only these tenants"), required=False, help_text=_("Slugs, with commas between.")
    )

    roles = [(role, ROLE_SUMMARIES[role]) for role in Role]

    @property
    def grant(self) -> dict[str, Any]:
        given = self.cleaned_data
        tenants = staff.chosen_tenants(given["all_tenants"], given["tenants"])
        return {"role": given["role"], "tenants": tenants}


class StaffForm(GrantForm):
    username = forms.CharField(
        label=_("Username"), max_length=254, help_text=_("The audit log knows them by this name.")
    )
    email = forms.EmailField(
        label=_("Email"), required=False, help_text=_("Single sign-on finds them by this address.")
    )
    sso_only = forms.BooleanField(label=_("Single sign-on only: make no password"), required=False)

    field_order = ["username", "email", "sso_only"]

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        if not staff.keeps_accounts():
            del self.fields["email"], self.fields["sso_only"]
            self.fields["username"].label = _("Username or email")
            self.fields["username"].help_text = ""


class KeyForm(GrantForm):
    name = forms.CharField(
        label=_("Name"), max_length=200, help_text=_("What will use it. The audit log shows this.")
    )
    expires_at = MomentField(
        label=_("Expires"),
        required=False,
        help_text=_("Leave empty to keep it until it is revoked."),
    )

    field_order = ["name", "expires_at"]


class StaffList(ListPage):
    title = _("Staff")
    lead = _("Who may sign in, with which role and for which tenants.")
    template_name = "console/staff/list.html"
    needs = Can.VIEW_PLATFORM
    tenant_field = None
    search_fields = (f"{get_user_model().USERNAME_FIELD}__icontains",)

    def get_queryset(self) -> QuerySet[Any]:
        return staff.staff_users()

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        context = super().get_context_data(keeps_accounts=staff.keeps_accounts())
        secured = staff.with_second_factor(context["rows"])
        context["rows"] = [_row(user, secured) for user in context["rows"]]
        return context


def _row(user: Any, secured: set[Any]) -> dict[str, Any]:
    row = staff.describe(user)
    return row | {"user": user, "role": Role(row["role"]), "second_factor": user.pk in secured}


class Managing(Page):
    needs = Can.MANAGE_STAFF
    tenant_field = None

    @property
    def manager(self) -> staff.Manager:
        return staff.Manager.of(self.request.user)

    @cached_property
    def person(self) -> Any:
        try:
            return get_object_or_404(staff.staff_users(), pk=self.kwargs["pk"])
        except Http404 as error:
            raise Http404(_("There is no such member of staff.")) from error

    def get_back_url(self) -> str:
        return page_url("staff")

    def done_for(self, message: Any, user: Any) -> HttpResponse:
        return self.done(message % {"name": user.get_username()})

    def show_password(self, user: Any, password: str) -> HttpResponse:
        title = _("Password for %(name)s") % {"name": user.get_username()}
        return self.show_once(title, {_("Password"): password}, "console/staff/password.html")


class AddStaff(Managing, FormPage):
    title = _("Add a member of staff")
    template_name = "console/staff/grant.html"
    form_class = StaffForm
    submit_label = _("Add")

    def save(self, form: StaffForm) -> HttpResponse:
        given = form.cleaned_data
        user, password = staff.add_staff(
            self.manager,
            username=given["username"],
            email=given.get("email", ""),
            with_password=not given.get("sso_only"),
            **form.grant,
        )
        if password:
            return self.show_password(user, password)
        return self.done_for(_("%(name)s can sign in now."), user)


class EditStaff(Managing, FormPage):
    template_name = "console/staff/edit.html"

    def get_title(self) -> str:
        return self.person.get_username()

    def get_form(self, **bound: Any) -> forms.BaseForm:
        form = StaffForm(initial=staff.describe(self.person), **bound)
        del form.fields["username"]
        form.fields.pop("sso_only", None)
        return form

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        person = _row(self.person, staff.with_second_factor([self.person]))
        return super().get_context_data(
            person=person, keeps_accounts=staff.keeps_accounts(), **kwargs
        )

    def save(self, form: StaffForm) -> HttpResponse:
        email = {"email": form.cleaned_data["email"]} if "email" in form.fields else {}
        staff.update_staff(self.manager, self.person, **form.grant, **email)
        return self.done_for(_("%(name)s is saved."), self.person)


class Deactivate(Managing, ActionPage):
    def save(self, form: forms.Form) -> HttpResponse:
        staff.update_staff(self.manager, self.person, active=False)
        return self.done_for(_("%(name)s is signed out and cannot sign in."), self.person)


class Activate(Managing, ActionPage):
    def save(self, form: forms.Form) -> HttpResponse:
        staff.update_staff(self.manager, self.person, active=True)
        return self.done_for(_("%(name)s can sign in now."), self.person)


class RemoveRole(Managing, ActionPage):
    def save(self, form: forms.Form) -> HttpResponse:
        staff.remove_role(self.manager, self.person)
        message = _("%(name)s has no role now.") % {"name": self.person.get_username()}
        return self.done(message, self.get_back_url())


class ResetPassword(Managing, ActionPage):
    def save(self, form: forms.Form) -> HttpResponse:
        return self.show_password(self.person, staff.reset_password(self.manager, self.person))


class ResetSecondFactor(Managing, ActionPage):
    def save(self, form: forms.Form) -> HttpResponse:
        staff.reset_second_factor(self.manager, self.person)
        return self.done_for(_("%(name)s can set up a new second factor."), self.person)


class KeyList(ListPage):
    title = _("API keys")
    lead = _("Keys to the management API. Each has a role and tenants, as staff do.")
    template_name = "console/staff/keys.html"
    needs = Can.VIEW_PLATFORM
    tenant_field = None
    queryset = ApiKey.objects.prefetch_related("tenants").order_by("-revoked_at", "-pk")
    search_fields = ("name__icontains", "hint__startswith")
    empty_message = _("No keys yet. Issue one to manage tenants from your own systems.")


class ManagingKeys(Managing):
    def get_back_url(self) -> str:
        return page_url("api-keys")


class IssueKey(ManagingKeys, FormPage):
    title = _("Issue an API key")
    template_name = "console/staff/grant.html"
    form_class = KeyForm
    submit_label = _("Issue")

    def save(self, form: KeyForm) -> HttpResponse:
        name, expires_at = form.cleaned_data["name"], form.cleaned_data["expires_at"]
        issued = staff.grant_api_key(self.manager, name=name, expires_at=expires_at, **form.grant)
        return self.show_once(name, {_("API key"): issued.secret}, "console/staff/key.html")


class RevokeKey(ManagingKeys, ActionPage):
    queryset = ApiKey.objects.all()

    def save(self, form: forms.Form) -> HttpResponse:
        revoke_api_key(self.staff, self.record)
        return self.done(_("%(name)s is revoked.") % {"name": self.record.name})
