from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from relayport.console.sources.override_fields import OverridesForm, prefix_field
from relayport_tenants.models import Tenant
from relayport_tools.sources.importing.edit_checks import MAX_TITLE
from relayport_tools.sources.models import SourceTool
from relayport_tools.sources.operations import GraphQLBinding, Operation

TITLE_FIELDS = {f"title_{code}": code for code in Tenant.Language.values}


def has_selection(operation: Operation) -> bool:
    return isinstance(operation.binding, GraphQLBinding) and bool(operation.binding.selection)


def _text(label: Any, help_text: Any, rows: int, style: str = "") -> forms.CharField:
    widget = forms.Textarea({"rows": rows, "class": style})
    return forms.CharField(label=label, help_text=help_text, required=False, widget=widget)


# A title for each language.
_TitledForm: Any = type(
    "TitledForm",
    (OverridesForm,),
    {name: forms.CharField(max_length=MAX_TITLE, required=False) for name in TITLE_FIELDS},
)


class ToolForm(_TitledForm):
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
    prefix = prefix_field(_("Goes into the name of this tool's next version."))

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        tool = self.instance
        self.imported = imported = tool.imported
        titles = tool.title if isinstance(tool.title, dict) else {"en": tool.title}
        for name, code in TITLE_FIELDS.items():
            field, language = self.fields[name], Tenant.Language(code).label
            field.label = _("Title (%(language)s)") % {"language": language}
            field.initial, field.widget.attrs["placeholder"] = titles.get(code), imported.title
        self.initial["access"] = tool.operation.access
        self.fields["resend_seconds"].widget.attrs["placeholder"] = tool.operation.resend_seconds
        self.fields["description"].widget.attrs["placeholder"] = imported.description
        if has_selection(imported):
            self.initial["selection"] = tool.selection or imported.binding.selection
        else:
            del self.fields["selection"]

    def changes(self, touched: set[str]) -> dict[str, Any]:
        given = self.cleaned_data
        changes = {name: given[name] for name in touched - TITLE_FIELDS.keys()}
        if "selection" in changes and (
            changes["selection"].split() == self.imported.binding.selection.split()
        ):
            changes["selection"] = ""
        if touched & TITLE_FIELDS.keys():
            titles = {code: given[name] for name, code in TITLE_FIELDS.items() if given[name]}
            in_all = {"en": self.imported.title} | titles
            changes["title"] = in_all if len(in_all) > 1 else titles.get("en", "")
        return changes
