"""Stand-ins for Django's related-row widgets, which need its scripts or look past our limits."""

from contextlib import suppress
from typing import Any

from django import forms
from django.contrib.admin import widgets
from django.core.exceptions import ValidationError


class Autocomplete(widgets.AutocompleteSelect):
    """console.js adds the search box."""

    media = forms.Media()

    def optgroups(self, name: str, value: Any, attrs: Any = None) -> Any:
        with suppress(ValueError, ValidationError):  # What was sent is not a key.
            return super().optgroups(name, value, attrs)
        return super().optgroups(name, [], attrs)


class AutocompleteMany(Autocomplete, forms.SelectMultiple):
    media = forms.Media()


class Ids(forms.TextInput):
    def format_value(self, value: Any) -> str:
        return ",".join(map(str, value or ()))

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[str]:
        return data.get(name, "").replace(",", " ").split()


def console_widget(widget: Any, tenant_slug: str) -> Any:
    if isinstance(widget, widgets.AutocompleteMixin):
        kind = AutocompleteMany if widget.allow_multiple_selected else Autocomplete  # type: ignore[attr-defined]
        widget = kind(widget.field, widget.admin_site, {"data-tenant": tenant_slug})
    elif isinstance(widget, widgets.ManyToManyRawIdWidget):
        widget = Ids()
    elif isinstance(widget, widgets.ForeignKeyRawIdWidget):
        widget = forms.TextInput()
    elif isinstance(widget, widgets.FilteredSelectMultiple):
        widget = forms.SelectMultiple()
    return widget
