from typing import Any

from django import forms
from django.contrib.auth import get_user_model
from django.utils.translation import gettext_lazy as _

from relayport.console.base.fields import MomentField, TenantsField
from relayport.console.credentials.token_states import validate_expiry
from relayport.console.models import Role
from relayport.console.staff import changes as staff

ROLE_SUMMARIES = {
    Role.ADMIN: _("Everything, including tokens, live writes and offboarding."),
    Role.SUPPORT: _("Looks, switches tools, retries and tries reads. Never sees a secret."),
    Role.AUDITOR: _("Reads and exports the audit log. Changes nothing."),
}


class RoleCards(forms.RadioSelect):
    template_name = "console/staff/roles.html"

    class Media:
        css = {"all": ["console/staff.css"]}

    def get_context(self, *arguments: Any, **options: Any) -> dict[str, Any]:
        return super().get_context(*arguments, **options) | {"roles": ROLE_SUMMARIES.items()}


class GrantForm(forms.ModelForm):
    """Cleans `tenants` to a list, or to None for all of them."""

    role = forms.ChoiceField(label=_("Role"), choices=Role, initial=Role.SUPPORT, widget=RoleCards)
    all_tenants = forms.BooleanField(
        label=_("All tenants"),
        required=False,
        help_text=_("Includes tenants that are added later."),
    )
    tenants = TenantsField(
        label=_("Or only these tenants"), required=False, help_text=_("Slugs, with commas between.")
    )

    def clean(self) -> None:
        given = self.cleaned_data
        if "tenants" in given:
            given["tenants"] = staff.chosen_tenants(given["all_tenants"], given["tenants"])

    def _post_clean(self) -> None:
        """The use cases validate. A host's user model may have a `role` or rules of its own."""


class StaffForm(GrantForm):
    username = forms.CharField(
        label=_("Username"), max_length=254, help_text=_("The audit log knows them by this name.")
    )
    email = forms.EmailField(
        label=_("Email"), required=False, help_text=_("Single sign-on finds them by this address.")
    )
    sso_only = forms.BooleanField(label=_("Single sign-on only: make no password"), required=False)

    class Meta:
        model = get_user_model()
        fields = ()

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        is_new = self.instance._state.adding
        if not staff.keeps_accounts():
            self.fields["username"].label = _("Username or email")
            self.fields["username"].help_text = ""
        if not is_new:
            self.initial = staff.describe(self.instance)
        self.fields = {name: self.fields[name] for name in self.offered(is_new=is_new)}

    @staticmethod
    def offered(*, is_new: bool) -> list[str]:
        account = {
            "username": is_new,
            "email": staff.keeps_accounts(),
            "sso_only": is_new and staff.has_single_sign_on(),
        }
        return [*filter(account.get, account), "role", "all_tenants", "tenants"]


class KeyForm(GrantForm):
    name = forms.CharField(
        label=_("Name"), max_length=200, help_text=_("What will use it. The audit log shows this.")
    )
    expires_at = MomentField(
        label=_("Expires"),
        required=False,
        validators=[validate_expiry],
        help_text=_("Leave empty to keep it until it is revoked."),
    )


class StaffChoiceField(forms.ModelChoiceField):
    def __init__(self, *, besides: Any, **options: Any) -> None:
        everyone = staff.staff_users().prefetch_related(None)
        others = [user.pk for user in everyone if user.is_active and user != besides]
        super().__init__(everyone.filter(pk__in=others), **options)

    def label_from_instance(self, obj: Any) -> str:
        return str(obj.get_username())
