from functools import cached_property
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from relayport.console.access import Can
from relayport.console.base.fields import PairsField, TenantField
from relayport.console.base.form_views import ActionPage, FormPage
from relayport.console.base.lists import ListPage
from relayport.console.base.views import Page
from relayport.console.links import page_url
from relayport_tenants.audit.changes import snapshot
from relayport_tools.sources.connections.changes import (
    NAMES_OF,
    SECRETS,
    SHOWN,
    create_connection,
    delete_connection,
    update_connection,
)
from relayport_tools.sources.connections.probing import probe_connection, report_of
from relayport_tools.sources.models import Connection, Source

Auth = Connection.Auth
_OAUTH = (Auth.CLIENT_CREDENTIALS, Auth.REFRESH_TOKEN)
# The kinds of credential that each field belongs to, in the form's order.
_FIELD_OF = {
    "username": (Auth.BASIC,),
    "key_name": (Auth.API_KEY, *_OAUTH),
    "key_in": (Auth.API_KEY,),
    "token_url": _OAUTH,
    "client_id": _OAUTH,
    "secret": (Auth.BEARER, Auth.API_KEY, Auth.BASIC, *_OAUTH),
    "refresh_token": (Auth.REFRESH_TOKEN,),
    "client_auth": _OAUTH,
    "scope": _OAUTH,
    "token_parameters": _OAUTH,
}
BLOCKED = "blocked"
_SUGGESTED = {"bearer": Auth.BEARER, "basic": Auth.BASIC, "api_key": Auth.API_KEY}


class ConnectionFilters(forms.Form):
    source = forms.ModelChoiceField(
        Source.objects.order_by("name"),
        label=_("Source"),
        to_field_name="name",
        empty_label=_("Any"),
    )
    status = forms.ChoiceField(
        label=_("Status"),
        choices=[("", _("Any")), *Connection.Status.choices, (BLOCKED, _("Has blocked tools"))],
    )


class ConnectionList(ListPage):
    title = _("Connections")
    lead = _("A tenant has a source's tools only through a connection of its own.")
    template_name = "console/sources/connections.html"
    queryset = (
        Connection.objects.select_related("tenant", "source")
        .defer("source__compressed_document", "source__skipped")
        .order_by("tenant__slug", "source__name")
    )
    empty_message = _("No connection yet.")

    def get_filter_form(self) -> forms.Form:
        self.filter_form = forms.Form if self.is_of_one_tenant else ConnectionFilters
        return super().get_filter_form()

    def narrow(self, rows: QuerySet[Any], filters: dict[str, Any]) -> QuerySet[Any]:
        if filters.get("status") == BLOCKED:
            del filters["status"]
            rows = rows.exclude(blocked_tools=[])
        return super().narrow(rows, filters)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        unconnected: QuerySet[Source] = Source.objects.none()
        if self.is_of_one_tenant:
            unconnected = Source.objects.exclude(connections__tenant=self.tenant).order_by("name")
        return super().get_context_data(unconnected=unconnected)


class TenantChoice(forms.Form):
    tenant = TenantField(label=_("Tenant"))


class ChooseTenant(FormPage):
    needs = Can.MANAGE_CATALOGUE
    queryset = Source.objects.all()
    tenant_field = None
    form_class = TenantChoice
    submit_label = pgettext_lazy("next step", "Next")

    def get_title(self) -> str:
        return _("Connect a tenant to %(source)s") % {"source": self.record}

    def get_back_url(self) -> str:
        return page_url("source", self.record.pk)

    def save(self, form: forms.Form) -> HttpResponseBase:
        tenant = form.cleaned_data["tenant"] or self.access.tenant("")
        if existing := self.record.connections.filter(tenant=tenant).first():
            return HttpResponseRedirect(page_url("connection-edit", tenant.slug, existing.pk))
        return HttpResponseRedirect(page_url("connection-add", tenant.slug, self.record.name))


def _password(label: Any, help_text: Any = "") -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": "new-password"})
    return forms.CharField(label=label, help_text=help_text, required=False, widget=widget)


class ConnectionForm(forms.Form):
    secret = _password(_("Secret"), _("The token, key, password or client secret."))
    refresh_token = _password(_("Refresh token"))
    token_parameters = PairsField(
        label=_("Token parameters"),
        required=False,
        help_text=_("Further fields of the token request, such as audience: https://api.example."),
    )
    headers = PairsField(
        label=_("Fixed headers"), required=False, help_text=_("One on each line, as Name: value.")
    )
    fixed_arguments = PairsField(
        label=_("Fixed arguments"),
        required=False,
        help_text=_("One on each line, such as account_id: 42. The AI neither sees nor sets them."),
    )

    def __init__(self, stored: Connection | None, **options: Any) -> None:
        super().__init__(**options)
        self.fields.update(forms.fields_for_model(Connection, SHOWN))
        order = ["base_url", "auth", *(name for name in _FIELD_OF if name not in NAMES_OF)]
        self.fields["key_name"].help_text = _(
            "With OAuth, leave it empty unless the token goes in another header than Authorization."
        )
        for name, kinds in _FIELD_OF.items():
            self.fields[name].required = False
            self.fields[name].widget.attrs["data-for-auth"] = " ".join(kinds)
        for name in ("secret", "refresh_token"):
            if stored and getattr(stored, f"encrypted_{name}"):
                self.fields[name].widget.attrs["placeholder"] = _("Saved. Type to replace it.")
        for name, names_field in NAMES_OF.items():
            order += [name, f"remove_{name}"]
            if names := stored and getattr(stored, names_field):
                hint = _("Saved: %(names)s. Type to replace them all.") % {
                    "names": ", ".join(names)
                }
                self.fields[name].widget.attrs["placeholder"] = hint
                self.fields[f"remove_{name}"] = forms.BooleanField(
                    label=_("Remove the saved ones"), required=False
                )
                if name in _FIELD_OF:
                    attributes = self.fields[f"remove_{name}"].widget.attrs
                    attributes["data-for-auth"] = " ".join(_FIELD_OF[name])
        if not stored:
            self.fields["enable_tools"] = forms.BooleanField(
                label=_("Switch on all of this source's tools for the tenant"), required=False
            )
        self.order_fields(order)

    def changes(self) -> dict[str, Any]:
        """Without secrets that were left empty, or fields of another kind of credential."""
        given = dict(self.cleaned_data)
        removed: dict[str, Any] = {
            name: {} for name in SECRETS if given.pop(f"remove_{name}", False)
        }
        for name, kinds in _FIELD_OF.items():
            if given["auth"] not in kinds or not given[name]:
                given[name] = "" if name in SECRETS else getattr(Connection(), name)
        return removed | {
            name: value for name, value in given.items() if value or name not in SECRETS
        }


def _report_test(page: Page, connection: Connection) -> None:
    tested = probe_connection(page.staff, connection)
    level = {True: messages.SUCCESS, False: messages.ERROR, None: messages.WARNING}
    messages.add_message(page.request, level[tested.test_passed], report_of(tested))


class _ConnectionFormPage(FormPage):
    template_name = "console/sources/connection.html"
    lead = _("Secrets, headers and fixed arguments are encrypted, and never shown again.")
    needs = Can.MANAGE_SECRETS
    submit_label = _("Save and test")
    source: Source
    saved: Connection | None = None

    def get_title(self) -> str:
        return _("Connection to %(source)s") % {"source": self.source}

    def get_back_url(self) -> str:
        return page_url("tenant-connections", self.tenant.slug)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        operations = (tool.imported for tool in self.source.tools.all())
        expected = {
            each.name for operation in operations for each in operation.supplied if each.required
        }
        return super().get_context_data(expected=sorted(expected), **kwargs)

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        response = super().post(request, **kwargs)
        if self.saved:  # Now that it is committed.
            _report_test(self, self.saved)
        return response


class Connect(_ConnectionFormPage):
    @cached_property
    def source(self) -> Source:  # type: ignore[override]
        return get_object_or_404(Source.objects, name=self.kwargs["source"])

    def get_form(self, **bound: Any) -> ConnectionForm:
        initial = {"base_url": self.source.base_url}
        for scheme in self.source.schemes[:1]:
            initial |= {
                "auth": _SUGGESTED.get(scheme.kind, Auth.CLIENT_CREDENTIALS),
                "key_name": scheme.parameter,
                "key_in": scheme.location,
                "token_url": scheme.token_url,
            }
        return ConnectionForm(None, initial=initial, **bound)

    def save(self, form: ConnectionForm) -> HttpResponseBase:
        self.saved = create_connection(self.staff, self.tenant, self.source, **form.changes())
        return self.done(_("The connection was saved."))


class EditConnection(_ConnectionFormPage):
    queryset = Connection.objects.all()

    @cached_property
    def source(self) -> Source:  # type: ignore[override]
        return self.record.source

    def get_form(self, **bound: Any) -> ConnectionForm:
        return ConnectionForm(self.record, initial=snapshot(self.record, SHOWN), **bound)

    def save(self, form: ConnectionForm) -> HttpResponseBase:
        self.saved = update_connection(self.staff, self.record, **form.changes())
        return self.done(_("The connection was saved."))


class Probe(Page):
    """Not an `ActionPage`, whose transaction would stay open while the upstream answers."""

    http_method_names = ["post"]
    needs = Can.OPERATE
    queryset = Connection.objects.all()

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        _report_test(self, self.record)
        return HttpResponseRedirect(self.back_url)


class Disconnect(ActionPage):
    needs = Can.MANAGE_SECRETS
    queryset = Connection.objects.all()

    def save(self, form: forms.Form) -> HttpResponseBase:
        delete_connection(self.staff, self.record)
        return self.done(_("The connection was deleted."))
