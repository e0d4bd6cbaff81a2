from typing import Any

from django import forms
from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext_lazy as _

from relayport.console.access import Can
from relayport.console.base.form_views import ActionPage, FormPage
from relayport.console.base.lists import ListPage
from relayport.console.base.views import Page
from relayport.console.links import page_url
from relayport.console.sources.override_fields import override_fields, prefix_field
from relayport_tenants.audit.changes import snapshot
from relayport_tenants.models import Tenant
from relayport_tools.catalogue.manifest import manifest_entry
from relayport_tools.sources.calling.tools import build_tool
from relayport_tools.sources.importing.changes import (
    delete_source,
    edit_tool,
    remove_tool,
    update_source,
)
from relayport_tools.sources.importing.choices import SETTINGS, choices_text
from relayport_tools.sources.importing.edit_checks import MAX_TITLE
from relayport_tools.sources.importing.inferences import inferred, labelled, paging_text
from relayport_tools.sources.models import Connection, Source, SourceTool
from relayport_tools.sources.operations import GraphQLBinding

SKIPPED_SHOWN = 200


def _count(model: Any) -> Subquery:
    rows = model.objects.filter(source=OuterRef("pk")).values("source")
    return Subquery(rows.annotate(count=Count("pk")).values("count"))


class SourceList(ListPage):
    title = _("Sources")
    lead = _("APIs whose operations are tools. Each tenant reaches one with its own credential.")
    template_name = "console/sources/list.html"
    needs = Can.VIEW_PLATFORM
    queryset = Source.objects.annotate(
        tool_count=_count(SourceTool), connection_count=_count(Connection)
    ).order_by("name")
    tenant_field = None


class SourceDetail(ListPage):
    template_name = "console/sources/detail.html"
    needs = Can.VIEW_PLATFORM
    tenant_field = None
    search_fields = ("name__icontains", "identity__icontains")
    search_hint = _("Tool or operation")
    empty_message = _("This source has no tools.")

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        self.source = get_object_or_404(Source.objects, pk=kwargs["pk"])
        return super().get(request, *args, **kwargs)

    def get_title(self) -> str:
        return self.source.name

    def get_queryset(self) -> QuerySet[SourceTool]:
        return self.source.tools.order_by("name")

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        connections = self.source.connections.select_related("tenant")
        return super().get_context_data(
            source=self.source,
            connection_count=connections.count(),
            overrides=[
                (Source._meta.get_field(field).verbose_name, _shown(value))  # type: ignore[union-attr]
                for field, value in self.source.overrides.items()
            ],
            to_review=connections.exclude(changed_tools=[]).first(),
            skipped=self.source.skipped[:SKIPPED_SHOWN],
        )


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(value)
    return paging_text(value) if isinstance(value, dict) else str(value)


class _OfSource(Page):
    needs = Can.MANAGE_CATALOGUE
    queryset = Source.objects.all()
    tenant_field = None

    def get_back_url(self) -> str:
        return page_url("source", self.record.pk)


class ChoicesFile(_OfSource):
    needs = Can.VIEW_PLATFORM

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        disposition = {"Content-Disposition": f'attachment; filename="{self.record.name}.yaml"'}
        return HttpResponse(choices_text(self.record), "application/yaml", headers=disposition)


class EditSource(_OfSource, FormPage):
    form_class = type(
        "SettingsForm", (forms.Form,), forms.fields_for_model(Source, SETTINGS) | override_fields()
    )

    def get_title(self) -> str:
        return _("Settings of %(source)s") % {"source": self.record}

    def get_initial(self) -> dict[str, Any]:
        return snapshot(self.record, (*SETTINGS, *Source.OVERRIDES))

    def save(self, form: forms.Form) -> HttpResponseBase:
        update_source(self.staff, self.record, **form.cleaned_data)
        return self.done(_("Saved."))


class DeleteSource(_OfSource, FormPage):
    lead = _("Its tools and every tenant's connection to it go too. The audit log stays.")
    submit_label = _("Delete")
    dangerous = True

    def get_title(self) -> str:
        return _("Delete %(source)s?") % {"source": self.record}

    def save(self, form: forms.Form) -> HttpResponseBase:
        delete_source(self.staff, self.record)
        return self.done(_("The source was deleted."), page_url("sources"))


def _text(label: Any, help_text: Any, rows: int, style: str = "") -> forms.CharField:
    widget = forms.Textarea({"rows": rows, "class": style})
    return forms.CharField(label=label, help_text=help_text, required=False, widget=widget)


class ToolForm(forms.Form):
    access = forms.ChoiceField(
        label=_("Access"),
        choices=SourceTool.Access.choices,
        help_text=_("A read runs without approval. Choose it only if the call changes nothing."),
    )
    description = _text(_("Description"), _("The AI chooses tools by this text alone."), 3)
    trim = _text(
        _("Trim results"),
        _("A JMESPath expression, such as {id: id, name: name}. In a list, it trims each item."),
        1,
        "mono",
    )
    selection = _text(_("Selection"), _("The GraphQL fields to ask for."), 5, "mono")
    job = forms.BooleanField(
        label=_("Run as a job"),
        required=False,
        help_text=_("The call answers at once with a job id, and may then take 10 minutes."),
    )
    deprecated = forms.CharField(
        label=_("Deprecation notice"), required=False, help_text=_("What to use instead.")
    )

    def __init__(self, tool: SourceTool, **bound: Any) -> None:
        self.imported = imported = tool.imported
        titles = tool.title if isinstance(tool.title, dict) else {"en": tool.title}
        initial = snapshot(tool, SourceTool.EDITS) | {"access": tool.operation.access}
        super().__init__(initial=initial, **bound)
        for code, language in Tenant.Language.choices:
            self.fields[f"title_{code}"] = forms.CharField(
                label=_("Title (%(language)s)") % {"language": language},
                initial=titles.get(code),
                max_length=MAX_TITLE,
                required=False,
                widget=forms.TextInput({"placeholder": imported.title}),
            )
        self.fields |= override_fields()
        self.fields["prefix"] = prefix_field(_("Goes into the name of this tool's next version."))
        self.fields["resend_seconds"].widget.attrs["placeholder"] = tool.operation.resend_seconds
        self.fields["description"].widget.attrs["placeholder"] = imported.description
        if isinstance(imported.binding, GraphQLBinding) and imported.binding.selection:
            self.initial["selection"] = tool.selection or imported.binding.selection
        else:
            del self.fields["selection"]

    def edits(self) -> dict[str, Any]:
        given = dict(self.cleaned_data)
        titles = {
            code: text for code in Tenant.Language.values if (text := given.pop(f"title_{code}"))
        }
        if (
            given.get("selection", "").split()
            == getattr(self.imported.binding, "selection", "").split()
        ):
            given["selection"] = ""
        in_all = {"en": self.imported.title} | titles
        return given | {"title": in_all if len(in_all) > 1 else titles.get("en", "")}


class _OfTool(FormPage):
    needs = Can.MANAGE_CATALOGUE
    queryset = SourceTool.objects.all()
    tenant_field = None

    def get_back_url(self) -> str:
        return page_url("source", self.record.source_id)


class EditTool(_OfTool):
    template_name = "console/sources/tool.html"
    lead = _("What you leave empty follows the document. Your edits are kept in a re-import.")

    def get_title(self) -> str:
        return str(self.record.name)

    def get_form(self, **bound: Any) -> ToolForm:
        return ToolForm(self.record, **bound)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        self.record.refresh_from_db()
        entry = manifest_entry(build_tool(self.record.source, self.record))
        facts = list(labelled(inferred(self.record)))
        return super().get_context_data(entry=entry, facts=facts, **kwargs)

    def save(self, form: ToolForm) -> HttpResponseBase:
        edit_tool(self.staff, self.record, **form.edits())
        return self.done(_("%(name)s was saved.") % {"name": self.record})


class RemoveTool(_OfTool, ActionPage):
    def save(self, form: forms.Form) -> HttpResponseBase:
        remove_tool(self.staff, self.record)
        return self.done(_("%(name)s was removed.") % {"name": self.record})
