from typing import Any

from django import forms
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.utils.translation import gettext_lazy as _
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import inline_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from relayport.console.access import Can
from relayport.console.api import ApiView, extend_schema
from relayport.console.base.form_views import ActionPage, FormPage
from relayport.console.downloads import Download
from relayport.console.links import admin_url, page_url
from relayport.console.offboarding.archive import (
    archive_name,
    export_tenant_data,
    exported_tables,
)
from relayport.console.offboarding.deletion import delete_tenant, final_export_time
from relayport_tenants.audit.changes import Staff
from relayport_tenants.audit.erasure import RETENTION_DAYS
from relayport_tenants.models import Tenant
from relayport_tenants.tenants import update_tenant

COUNTED_UP_TO = 10_000


def download(by: Staff, tenant: Tenant) -> StreamingHttpResponse:
    return Download(export_tenant_data(by, tenant), archive_name(tenant), "application/zip")


class DeletionForm(forms.Form):
    confirm = forms.CharField(widget=forms.TextInput({"autocomplete": "off"}))
    skip_export = forms.BooleanField(label=_("Delete without an export"), required=False)


class Offboard(FormPage):
    title = _("Offboard")
    lead = _("Three steps. Only the last cannot be undone.")
    template_name = "console/offboarding/steps.html"
    needs = Can.ERASE
    is_atomic = False

    def get_form(self, **bound: Any) -> forms.BaseForm:
        form = DeletionForm(**bound)
        form.fields["confirm"].label = _("Type %(slug)s to confirm.") % {"slug": self.tenant.slug}
        return form

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        tenant_tables = [each for each in exported_tables(self.tenant) if each.model is not Tenant]
        counted = [
            (each.model._meta.verbose_name_plural, count)
            for each in tenant_tables
            if not each.by_external_id and (count := each.rows[:COUNTED_UP_TO].count())
        ]
        return super().get_context_data(
            is_suspended=self.tenant.status == Tenant.Status.SUSPENDED,
            exported_at=final_export_time(self.tenant),
            deleted=[(name, f"{n}+" if n == COUNTED_UP_TO else n) for name, n in counted],
            kept=[
                each.model._meta.verbose_name_plural
                for each in tenant_tables
                if each.by_external_id
            ],
            retention_days=RETENTION_DAYS.value,
            **kwargs,
        )

    def save(self, form: DeletionForm) -> HttpResponse:
        chain = delete_tenant(self.staff, self.tenant, **form.cleaned_data)
        message = _("%(slug)s is deleted. Its audit trail is chain %(chain)s.")
        names = {"slug": self.tenant.slug, "chain": chain.pk}
        return self.done(message % names, admin_url(Tenant))


class Step(ActionPage):
    needs = Can.ERASE

    def get_back_url(self) -> str:
        return page_url("offboard", self.tenant.slug)


class Suspend(Step):
    def save(self, form: forms.Form) -> HttpResponse:
        update_tenant(self.staff, self.tenant, status=Tenant.Status.SUSPENDED)
        return self.done(_("%(slug)s is suspended.") % {"slug": self.tenant.slug})


class Export(Step):
    is_atomic = False

    def save(self, form: forms.Form) -> HttpResponseBase:
        return download(self.staff, self.tenant)


class ExportApi(ApiView):
    needs = Can.ERASE

    @extend_schema(request=None, responses={(200, "application/zip"): OpenApiTypes.BINARY})
    def post(self, request: Request, slug: str) -> HttpResponseBase:
        """All of the tenant's data and its audit log, with no secrets, as a ZIP file."""
        return download(self.staff, self.tenant)


class TenantDeletionSerializer(serializers.Serializer[Any]):
    confirm = serializers.CharField(help_text="The slug again.")
    skip_export = serializers.BooleanField(default=False)


class DeletionApi(ApiView):
    needs = Can.ERASE
    serializer_class = TenantDeletionSerializer

    @extend_schema(
        responses=inline_serializer("DeletedTenant", {"audit_chain": serializers.UUIDField()})
    )
    def post(self, request: Request, slug: str) -> Response:
        """Delete a tenant that is suspended and exported. Its audit trail stays."""
        return Response({"audit_chain": delete_tenant(self.staff, self.tenant, **self.body()).pk})
