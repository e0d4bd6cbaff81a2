"""What can be done to the tenants that are ticked in the list."""

import csv
from typing import Any

from django.http import HttpResponse
from django.utils import timezone
from django.utils.http import content_disposition_header
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from relayport.console.access import Can
from relayport.console.base.form_views import BulkPage
from relayport.console.snippets import mcp_url, rest_url
from relayport.console.tenants.forms import IssueTokensForm, MoveToPlanForm, scopes
from relayport.console.tools.visibility import visible_plans
from relayport.onboarding import issue_tokens
from relayport_tenants.audit.exports import spreadsheet_text
from relayport_tools.catalogue.plans import move_to_plan

TOKEN_COLUMNS = ("slug", "name", "external_id", "mcp_url", "rest_url", "token")


class MoveToPlan(BulkPage):
    needs = Can.EDIT_TENANTS
    title = _("Move to a plan")

    def get_form(self, **bound: Any) -> MoveToPlanForm:
        return MoveToPlanForm(visible_plans(self.access), **bound)

    def save(self, form: MoveToPlanForm) -> HttpResponse:
        count = move_to_plan(self.staff, list(self.rows), form.cleaned_data["plan"])
        message = ngettext("Moved %(count)d tenant.", "Moved %(count)d tenants.", count)
        return self.done(message % {"count": count})


class IssueTokens(BulkPage):
    needs = Can.MANAGE_SECRETS
    title = _("Issue tokens")
    lead = _("Each tenant gets a new token. Keep the file safe: the tokens are not shown again.")
    form_class = IssueTokensForm
    submit_label = _("Issue and download")

    def save(self, form: IssueTokensForm) -> HttpResponse:
        name, read_only = form.cleaned_data["name"], form.cleaned_data["read_only"]
        issued = issue_tokens(self.staff, self.rows, name=name, scopes=scopes(read_only=read_only))
        # It is not streamed, so that a form that is sent twice can get the same file.
        filename = f"tokens-{timezone.now():%Y-%m-%d-%H%M%S}.csv"
        response = HttpResponse(
            "\ufeff",  # Excel reads UTF-8 only after a byte order mark.
            content_type="text/csv; charset=utf-8",
            headers={"Content-Disposition": content_disposition_header(True, filename)},
        )
        file = csv.writer(response, quoting=csv.QUOTE_ALL)
        file.writerow(TOKEN_COLUMNS)
        for token, secret in issued:
            tenant = token.tenant
            urls = mcp_url(self.request, tenant), rest_url(self.request, tenant)
            cells = (tenant.slug, tenant.name, tenant.external_id, *urls, secret)
            file.writerow(map(spreadsheet_text, cells))
        return response
