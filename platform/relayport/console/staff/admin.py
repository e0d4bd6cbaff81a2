from typing import Any

from django.contrib import admin, messages
from django.contrib.auth import get_user_model
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from relayport.console.access import Can
from relayport.console.base.columns import time_column, two_lines
from relayport.console.base.model_admin import ConsoleAdmin, guard_form
from relayport.console.base.views import show_once
from relayport.console.models import ApiKey, Role
from relayport.console.site import site
from relayport.console.staff import changes as staff
from relayport.console.staff import views
from relayport.console.staff.filters import KeyFilters, StaffFilters
from relayport.console.staff.forms import KeyForm, StaffForm
from relayport.console.templatetags.console import ago, badge

SLUGS_SHOWN = 4


def _reach(all_tenants: bool, slugs: list[str]) -> Any:
    if all_tenants:
        return _("All tenants")
    more = f"+{len(slugs) - SLUGS_SHOWN}" if len(slugs) > SLUGS_SHOWN else ""
    shown = ", ".join(slugs[:SLUGS_SHOWN]) or "—"
    return format_html('<span class="mono">{}</span> <span class="subtle">{}</span>', shown, more)


# These columns are functions, since a field of a host's user model would win over a method's name.


@admin.display(description=_("Name"))
def person(user: Any) -> str:
    return two_lines(user.get_username(), staff.describe(user)["email"] or "")


@admin.display(description=_("Role"))
def staff_role(user: Any) -> Any:
    return Role(staff.describe(user)["role"]).label


@admin.display(description=_("Tenants"))
def staff_tenants(user: Any) -> Any:
    described = staff.describe(user)
    return _reach(described["all_tenants"], described["tenants"])


@admin.display(description=_("Second factor"))
def second_factor(user: Any) -> str:
    return badge(_("On"), "good") if user.relayport_second_factor else badge(_("Off"), "warn")


@admin.display(description=_("Last sign-in"))
def last_sign_in(user: Any) -> str:
    return ago(getattr(user, "last_login", None))


@admin.display(description=_("Status"))
def account_status(user: Any) -> str:
    return badge(_("Active"), "good") if user.is_active else badge(_("Deactivated"))


@admin.register(get_user_model(), site=site)
class StaffAdmin(ConsoleAdmin):
    """Its rows are users, because a superuser is staff without a `StaffMember`."""

    title = _("Staff")
    lead = _("Who may sign in, with which role and for which tenants.")
    add_label = _("Add a member of staff")
    needs = Can.VIEW_PLATFORM
    needs_to_add = needs_to_change = Can.MANAGE_STAFF
    tenant_field = None
    filterset_class = StaffFilters
    ordering = [get_user_model().USERNAME_FIELD]
    record_pages = {
        "password": views.ResetPassword,
        "second-factor": views.ResetSecondFactor,
        "deactivate": views.Deactivate,
        "activate": views.Activate,
        "remove": views.RemoveRole,
    }

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return staff.staff_users().annotate(relayport_second_factor=staff.has_second_factor())

    def record_title(self, record: Any) -> str:
        return str(record.get_username())

    def get_list_display(self, request: HttpRequest) -> Any:
        return [person, staff_role, staff_tenants, *self._account_facts()]

    def _account_facts(self) -> list[Any]:
        return [*[second_factor] * staff.keeps_accounts(), last_sign_in, account_status]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return self.get_list_display(request)

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        if not self.has_change_permission(request):
            return [(None, {"fields": self.get_list_display(request)})]
        grant: dict[str, Any] = {"fields": StaffForm.offered(is_new=obj is None)}
        if obj == request.user:
            grant["description"] = _("You cannot change your own access. Ask another admin.")
        return [*([(None, {"fields": self._account_facts()})] if obj else []), (None, grant)]

    def get_form(self, request: Any, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        return guard_form(StaffForm, request)

    def create(self, request: HttpRequest, values: dict[str, Any]) -> HttpResponse:
        del values["all_tenants"]
        values["with_password"] = not values.pop("sso_only", False)
        user, password = staff.add_staff(staff.Manager.of(request.user), **values)
        if password:
            return views.show_password(request, user, password)
        messages.success(request, _("%(name)s can sign in now.") % {"name": user.get_username()})
        return HttpResponseRedirect(self.back_url(request))

    def update(self, request: HttpRequest, record: Any, changes: dict[str, Any]) -> None:
        if changes.pop("all_tenants", False):
            changes["tenants"] = None
        staff.update_staff(staff.Manager.of(request.user), record, **changes)


last_used = time_column("last_used_at", _("Last used"), relative=True)
expiry = time_column("expires_at", _("Expires"), relative=True)


@admin.register(ApiKey, site=site)
class ApiKeyAdmin(ConsoleAdmin):
    lead = _("Keys to the management API. Each has a role and tenants, as staff do.")
    add_label = _("Issue an API key")
    empty_message = _("No keys yet. Issue one to manage tenants from your own systems.")
    change_list_template = "console/staff/keys.html"
    needs = Can.VIEW_PLATFORM
    needs_to_add = Can.MANAGE_STAFF
    tenant_field = None
    filterset_class = KeyFilters
    list_display = ["key", "role", "reach", "owned_by", last_used, expiry, "status"]
    ordering = ["-revoked_at", "-pk"]
    form = KeyForm
    record_pages = {"hand-over": views.HandOverKey, "revoke": views.RevokeKey}

    def get_queryset(self, request: HttpRequest) -> QuerySet[ApiKey]:
        rows = super().get_queryset(request).select_related("owner__relayport_staff")
        return rows.prefetch_related("tenants")

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        asked = ["name", "expires_at", "role", "all_tenants", "tenants"]
        return self.get_readonly_fields(request, obj) or asked

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return self.list_display[1:] if obj else []

    def record_title(self, record: ApiKey) -> str:
        return views.key_label(record)

    @admin.display(description=_("Name"))
    def key(self, key: ApiKey) -> str:
        return format_html('{}<small class="mono">{}…</small>', key.name, key.hint)

    @admin.display(description=_("Tenants"))
    def reach(self, key: ApiKey) -> Any:
        return _reach(key.all_tenants, sorted(tenant.slug for tenant in key.tenants.all()))

    @admin.display(description=_("Owner"))
    def owned_by(self, key: ApiKey) -> str:
        return key.owner.get_username() if key.owner else badge(_("No owner"), "warn")

    @admin.display(description=_("Status"))
    def status(self, key: ApiKey) -> str:
        if not key.is_live:
            return badge(_("Revoked") if key.revoked_at else _("Expired"))
        return (
            badge(_("Owner has left"), "bad") if key.owner_has_left else badge(_("Active"), "good")
        )

    def create(self, request: HttpRequest, values: dict[str, Any]) -> HttpResponse:
        del values["all_tenants"]
        key, secret = staff.grant_api_key(staff.Manager.of(request.user), **values)
        secrets = {_("API key"): secret}
        return show_once(
            request, key.name, secrets, self.back_url(request), "console/staff/key.html"
        )
