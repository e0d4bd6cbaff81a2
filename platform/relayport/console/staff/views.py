"""What can be done to one member of staff, or to one API key."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _

from relayport.console.access import Can
from relayport.console.base.form_views import ActionPage, RecordPage
from relayport.console.base.views import show_once
from relayport.console.links import admin_url
from relayport.console.models import ApiKey
from relayport.console.staff import changes as staff
from relayport.console.staff.api_keys import live_keys_of, revoke_api_key
from relayport.console.staff.forms import StaffChoiceField


def key_label(key: ApiKey) -> str:
    return f"{key.name} ({key.hint}…)"


def show_password(request: HttpRequest, user: Any, password: str) -> HttpResponse:
    title = _("Password for %(name)s") % {"name": user.get_username()}
    secrets, done_url = {_("Password"): password}, admin_url(type(user))
    return show_once(request, title, secrets, done_url, "console/staff/password.html")


class Managing(RecordPage):
    needs = Can.MANAGE_STAFF

    @property
    def manager(self) -> staff.Manager:
        return staff.Manager.of(self.request.user)

    def get_back_url(self) -> str:
        return admin_url(type(self.record))

    def named(self, text: Any) -> str:
        return text % {"name": self.model_admin.record_title(self.record)}


class Leaving(Managing):
    """Asks what becomes of the person's API keys."""

    dangerous = True

    def get_form(self, **bound: Any) -> forms.BaseForm:
        form = super().get_form(**bound)
        if keys := ", ".join(map(key_label, live_keys_of(self.record))):
            form.fields["hand_keys_to"] = StaffChoiceField(
                besides=self.record,
                label=_("Hand their API keys to"),
                required=False,
                empty_label=_("Nobody: revoke them"),
                help_text=_("Their keys: %(keys)s. A key that is handed over keeps its secret.")
                % {"keys": keys},
            )
        return form


class Deactivate(Leaving):
    label = submit_label = _("Deactivate")
    icon = "user-minus"
    lead = _("They are signed out everywhere, and cannot sign in.")

    @classmethod
    def is_offered(cls, record: Any) -> bool:
        return staff.keeps_accounts() and record.is_active

    def get_title(self) -> str:
        return self.named(_("Deactivate %(name)s"))

    def save(self, form: forms.Form) -> HttpResponse:
        staff.update_staff(self.manager, self.record, active=False, **form.cleaned_data)
        return self.done(self.named(_("%(name)s is signed out and cannot sign in.")))


class RemoveRole(Leaving):
    label = submit_label = _("Remove role")
    icon = "user-minus"
    lead = _("Without one they keep their account, but cannot open this console.")

    @classmethod
    def is_offered(cls, record: Any) -> bool:
        return not staff.keeps_accounts()

    def get_title(self) -> str:
        return self.named(_("Remove the role of %(name)s"))

    def save(self, form: forms.Form) -> HttpResponse:
        staff.remove_role(self.manager, self.record, **form.cleaned_data)
        return self.done(self.named(_("%(name)s has no role now.")), self.get_back_url())


class Activate(ActionPage, Managing):
    label = _("Activate")
    icon = "user-plus"

    @classmethod
    def is_offered(cls, record: Any) -> bool:
        return staff.keeps_accounts() and not record.is_active

    def save(self, form: forms.Form) -> HttpResponse:
        staff.update_staff(self.manager, self.record, active=True)
        return self.done(self.named(_("%(name)s can sign in now.")))


class ResetPassword(ActionPage, Managing):
    label = _("Reset password")
    icon = "lock-closed"

    @classmethod
    def is_offered(cls, record: Any) -> bool:
        return staff.keeps_accounts()

    @classmethod
    def question_for(cls, record: Any) -> str:
        question = _("Replace their password and sign them out?")
        return f"{question} {_('A new one is made and shown to you once.')}"

    def save(self, form: forms.Form) -> HttpResponse:
        password = staff.reset_password(self.manager, self.record)
        return show_password(self.request, self.record, password)


class ResetSecondFactor(ActionPage, Managing):
    label = _("Reset second factor")
    icon = "device-phone-mobile"

    @classmethod
    def is_offered(cls, record: Any) -> bool:
        return record.relayport_second_factor

    @classmethod
    def question_for(cls, record: Any) -> str:
        question = _("Remove their second factor and sign them out?")
        return f"{question} {_('Reset it for a lost phone, once you know who is asking.')}"

    def save(self, form: forms.Form) -> HttpResponse:
        staff.reset_second_factor(self.manager, self.record)
        return self.done(self.named(_("%(name)s can set up a new second factor.")))


class KeyPage(Managing):
    in_rows = True

    @classmethod
    def is_offered(cls, record: ApiKey) -> bool:
        return record.is_live


class HandOverKey(KeyPage):
    label = submit_label = _("Hand over")
    lead = _("A key ends when its owner leaves. Its secret stays the same.")

    def get_title(self) -> str:
        return self.named(_("Hand over %(name)s"))

    def get_form(self, **bound: Any) -> forms.BaseForm:
        form = super().get_form(**bound)
        form.fields["owner"] = StaffChoiceField(besides=self.record.owner, label=_("Owner"))
        return form

    def save(self, form: forms.Form) -> HttpResponse:
        staff.hand_over_key(self.manager, self.record, form.cleaned_data["owner"])
        return self.done(self.named(_("%(name)s is saved.")))


class RevokeKey(ActionPage, KeyPage):
    label = _("Revoke")

    @classmethod
    def question_for(cls, record: ApiKey) -> str:
        return _("Revoke %(name)s? It stops working at once.") % {"name": key_label(record)}

    def save(self, form: forms.Form) -> HttpResponse:
        revoke_api_key(self.staff, self.record)
        return self.done(self.named(_("%(name)s is revoked.")))
