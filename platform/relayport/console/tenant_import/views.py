from dataclasses import asdict
from datetime import timedelta
from typing import Any

from django import forms
from django.core import signing
from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from relayport.console.access import Can
from relayport.console.api import ApiView, extend_schema
from relayport.console.api.bodies import JsonParser
from relayport.console.base.form_views import ActionPage, FormPage
from relayport.console.links import admin_url, page_url
from relayport.console.tenant_import import sheets
from relayport.console.tenant_import.changes import Action, ImportResult, RowChange, import_tenants
from relayport.console.tenant_import.sheets import Encoding, Row, Sheet, read_sheet
from relayport_tenants.models import Tenant

PREVIEW_LIFE = timedelta(hours=1)
ROWS_SHOWN = 500
# Under Django's limit on the fields of one form.
MAX_CARRIED_BYTES = 2 * 2**20
SIGNER_SALT = "relayport.tenant_import"
TONES = {
    Action.ERROR: "bad",
    Action.UPDATE: "info",
    Action.CREATE: "good",
    Action.UNCHANGED: "plain",
}


class UploadForm(forms.Form):
    file = forms.FileField(
        label=_("CSV or XLSX file"), widget=forms.FileInput({"accept": ".csv,.tsv,.txt,.xlsx"})
    )
    encoding = forms.ChoiceField(
        label=_("Encoding of a CSV file"),
        choices=Encoding,
        help_text=_("It is never guessed. Check the names in the preview."),
    )


class Upload(FormPage):
    title = _("Import tenants")
    lead = _("Add and update many at once. Nothing is saved until you have seen the preview.")
    template_name = "console/tenant_import/upload.html"
    needs = Can.ADD_TENANTS
    form_class = UploadForm
    submit_label = _("Preview")
    limits = {"megabytes": sheets.MAX_FILE_BYTES // 2**20, "rows": sheets.MAX_ROWS}

    def get_back_url(self) -> str:
        return admin_url(Tenant)

    def save(self, form: UploadForm) -> HttpResponse:
        file = form.cleaned_data["file"]
        sheet = read_sheet(file, form.cleaned_data["encoding"])
        outcome = import_tenants(self.staff, sheet, dry_run=True)
        # The rows travel with the preview, so that what is confirmed is what was seen.
        rows = [asdict(row) for row in sheet.rows]
        carried = "" if outcome.has_errors else signing.dumps(rows, salt=SIGNER_SALT, compress=True)
        if len(carried) > MAX_CARRIED_BYTES:
            raise ValidationError(_("This is too much text to preview at once. Split the file."))
        self.template_name = "console/tenant_import/preview.html"
        context = _preview(outcome) | {
            "form": UploadForm(initial=form.cleaned_data | {"file": None})
        }
        return self.render_to_response(
            self.get_context_data(lead=file.name, rows=carried, **context)
        )


def _preview(outcome: ImportResult) -> dict[str, Any]:
    """Errors first, then changes to what exists."""
    rows = sorted(outcome.rows, key=lambda row: list(TONES).index(row.action))[:ROWS_SHOWN]
    columns = [name for name in sheets.HEADINGS if any(name in row.values for row in rows)]

    def cells(row: RowChange) -> list[tuple[str, str]]:
        return [(row.before.get(name, ""), row.values.get(name, "")) for name in columns]

    counts = outcome.counts
    return {
        "outcome": outcome,
        "counts": counts,
        "to_save": counts[Action.CREATE] + counts[Action.UPDATE],
        "columns": columns,
        "lines": [(row, TONES[row.action], cells(row)) for row in rows],
        "not_shown": len(outcome.rows) - len(rows),
    }


class PreviewedForm(forms.Form):
    rows = forms.CharField()

    def clean_rows(self) -> list[Row]:
        try:
            rows = signing.loads(self.cleaned_data["rows"], salt=SIGNER_SALT, max_age=PREVIEW_LIFE)
        except signing.BadSignature as error:
            raise ValidationError(_("The preview is too old. Upload the file again.")) from error
        return [Row(**row) for row in rows]


class Confirm(ActionPage):
    needs = Can.ADD_TENANTS
    form_class = PreviewedForm

    def get_back_url(self) -> str:
        return page_url("tenant-import")

    def save(self, form: PreviewedForm) -> HttpResponse:
        outcome = import_tenants(self.staff, Sheet(form.cleaned_data["rows"], []))
        if not outcome.applied:
            raise ValidationError(
                _("Nothing was imported: plans or tenants have changed. Upload it again.")
            )
        summary = _("New: %(create)d. Changed: %(update)d. Unchanged: %(unchanged)d.")
        return self.done(summary % outcome.counts, admin_url(Tenant))


class TenantImportSerializer(serializers.Serializer[Any]):
    file = serializers.FileField(write_only=True)
    encoding = serializers.ChoiceField(Encoding.values, default="utf-8", write_only=True)
    dry_run = serializers.BooleanField(default=False, write_only=True)


class ImportedRowSerializer(serializers.Serializer[Any]):
    row = serializers.IntegerField()
    action = serializers.CharField(help_text="`create`, `update` or `unchanged`.")
    values = serializers.DictField(child=serializers.CharField())
    before = serializers.DictField(child=serializers.CharField())


class ImportOutcomeSerializer(serializers.Serializer[Any]):
    applied = serializers.BooleanField()
    counts = serializers.DictField(child=serializers.IntegerField())
    ignored_columns = serializers.ListField(child=serializers.CharField())
    rows = ImportedRowSerializer(many=True)


class ImportApi(ApiView):
    needs = Can.ADD_TENANTS
    parser_classes = [JsonParser, MultiPartParser]  # type: ignore[list-item]
    serializer_class = TenantImportSerializer

    @extend_schema(
        request={"multipart/form-data": TenantImportSerializer}, responses=ImportOutcomeSerializer
    )
    def post(self, request: Request) -> Response:
        """Create and update tenants from CSV or XLSX, all or nothing. Errors come by row."""
        given = self.body()
        sheet = read_sheet(given["file"], given["encoding"])
        outcome = import_tenants(self.staff, sheet, dry_run=given["dry_run"])
        if outcome.has_errors:
            raise ValidationError({f"rows.{r.row}": r.errors for r in outcome.rows if r.errors})
        return Response(ImportOutcomeSerializer(outcome).data)
