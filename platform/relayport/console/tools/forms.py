from collections.abc import Mapping
from itertools import groupby
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from relayport_tools.authoring.definitions import Tool
from relayport_tools.catalogue import registry

SWITCH_POSITIONS = {"on": True, "off": False, "plan": None}


class SwitchField(forms.TypedChoiceField):
    """Cleans to what `switch_tools` takes as `enabled`."""

    def __init__(self) -> None:
        super().__init__(
            label=pgettext_lazy("noun", "Switch"),
            choices=[("on", _("On")), ("off", _("Off")), ("plan", _("As the plan says"))],
            coerce=SWITCH_POSITIONS.__getitem__,
            widget=forms.RadioSelect,
        )


class ToolBoxes(forms.CheckboxSelectMultiple):
    template_name = "console/tools/choices.html"
    # Set it for someone who may not see the whole catalogue.
    tools: Mapping[str, Tool] | None = None

    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        domains = by_domain(registry.all_tools() if self.tools is None else self.tools)
        return {"widget": {"name": name, "value": value or (), "domains": domains}}


class ToolsField(forms.Field):
    """Ticked names. The use case checks them."""

    widget = ToolBoxes
    default_error_messages = {"required": _("Tick at least one tool.")}

    def to_python(self, value: Any) -> list[str]:
        return list(value or ())


class SwitchForm(forms.Form):
    enabled = SwitchField()


class TickedForm(SwitchForm):
    tools = ToolsField()


def by_domain(catalogue: Mapping[str, Tool]) -> list[tuple[str, list[Tool]]]:
    tools = (tool for tool in catalogue.values() if not tool.follows_jobs)
    return [(name, list(group)) for name, group in groupby(tools, lambda t: t.name.split(".")[0])]


class ToolFilters(forms.Form):
    q = forms.CharField(
        label=_("Search"), widget=forms.SearchInput({"placeholder": _("Name or description")})
    )
    kind = forms.ChoiceField(
        label=_("Kind"),
        choices=[
            ("", _("Any")),
            ("read", _("Read")),
            ("write", _("Write")),
            ("deprecated", _("Deprecated")),
        ],
    )


def matches(tool: Tool, filters: dict[str, Any]) -> bool:
    titles = tool.title.values() if isinstance(tool.title, Mapping) else [str(tool.title)]
    words = " ".join([tool.name, *titles, tool.description, tool.source]).casefold()
    kinds = ("", tool.access, tool.deprecated and "deprecated")
    return filters.get("q", "").casefold() in words and filters.get("kind", "") in kinds
