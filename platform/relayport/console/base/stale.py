"""A form that was open while its record changed saves only what its user touched.

Each form carries the values that it showed, in a hidden input. When it comes back, a value that
its user left alone is replaced by the record's value of now. Ticks are merged one by one. If the
user and someone else changed the same value, nothing is saved until the user has seen that.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import orjson
from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.translation import gettext as _

OPENED = "_opened"
Texts = dict[str, list[str]]


@dataclass
class Edits:
    touched: set[str] = field(default_factory=set)
    changed_meanwhile: set[str] = field(default_factory=set)
    # By field, the value of now that the user's would overwrite.
    conflicts: dict[str, str] = field(default_factory=dict)


def opened_input(form: forms.BaseForm) -> str:
    shown = {name: texts for bound in form for name, texts in _shown(bound).items()}
    if not shown:
        return ""
    name, value = form.add_prefix(OPENED), orjson.dumps(shown).decode()
    return format_html('<input type="hidden" name="{}" value="{}">', name, value)


def merge_edits(form: forms.BaseForm, *, is_new: bool = False) -> Edits:
    """Call it on a bound form before that is cleaned. Its initial values are those of now."""
    opened, edits = {} if is_new else _opened(form), Edits()
    data: Any = form.data.copy()  # type: ignore[attr-defined]
    form.data = data
    for bound in form:
        widget = bound.field.widget
        if isinstance(widget, forms.PasswordInput):
            widget.render_value = True  # What was typed survives an error. Nothing stored is shown.
        if bound.field.disabled:
            continue
        if not (shown := _shown(bound)):
            if bound.field.has_changed(bound.initial, bound.data):
                edits.touched.add(bound.name)
            continue
        for name, current in shown.items():
            now, then = _plain(current), _plain(opened.get(name, current))
            sent = _plain(_sent(widget, data, name))
            if now != then:
                edits.changed_meanwhile.add(bound.name)
                if sent == then:
                    data.setlist(name, current)
                    sent = now
                elif _takes_many(widget):
                    sent = (now | (sent - then)) - (then - sent)
                    data.setlist(name, sorted(sent))
                elif sent != now:
                    edits.conflicts[bound.name] = _in_words(bound, current)
            if sent != now:
                edits.touched.add(bound.name)
    return edits


def report_conflicts(form: forms.BaseForm, edits: Edits) -> None:
    for name, now in edits.conflicts.items():
        message = _(
            "Someone changed this to “%(now)s” after you opened the page. "
            "Save again to replace it with yours."
        )
        form.add_error(name, ValidationError(message, "conflict", {"now": now}))


def report_merge(request: HttpRequest, form: forms.BaseForm, edits: Edits) -> None:
    if labels := [str(bound.label) for bound in form if bound.name in edits.changed_meanwhile]:
        message = _("This record changed after you opened it. These changes were kept: %(fields)s.")
        messages.warning(request, message % {"fields": ", ".join(labels)})


def touched_values(form: forms.BaseForm, edits: Edits) -> dict[str, Any]:
    return {name: value for name, value in form.cleaned_data.items() if name in edits.touched}


def _opened(form: forms.BaseForm) -> Texts:
    """A program that posts without the hidden input means every value that it sends."""
    with suppress(orjson.JSONDecodeError, AttributeError, TypeError):
        sent = orjson.loads(form.data.get(form.add_prefix(OPENED), "{}"))
        return {name: [str(text) for text in texts] for name, texts in sent.items()}
    return {}


def _takes_many(widget: forms.Widget) -> bool:
    many = getattr(widget, "allow_multiple_selected", False)
    return many or isinstance(widget, forms.MultipleHiddenInput)


def _shown(bound: forms.BoundField) -> Texts:
    """What a browser would send for the field if it were left alone."""
    widget = bound.field.widget
    if isinstance(widget, forms.PasswordInput | forms.FileInput) or (
        widget.is_hidden and not _takes_many(widget)
    ):
        return {}
    return _texts(widget, bound.html_name, bound.field.prepare_value(bound.initial))


def _texts(widget: Any, name: str, value: Any) -> Texts:
    if isinstance(widget, forms.MultiWidget):
        parts: Any = value if isinstance(value, list | tuple) else widget.decompress(value)
        texts: Texts = {}
        for inner, suffix, part in zip(widget.widgets, widget.widgets_names, parts, strict=False):  # type: ignore[attr-defined]
            texts |= _texts(inner, name + suffix, part)
        return texts
    if isinstance(widget, forms.CheckboxInput):
        return {name: ["on"] if widget.check_test(value) else []}
    shown = widget.format_value(value)
    each = shown if isinstance(shown, list | tuple | set) else [shown]
    return {name: [str(text) for text in each if text is not None]}


def _sent(widget: forms.Widget, data: Any, name: str) -> list[str]:
    if isinstance(widget, forms.CheckboxInput):
        return ["on"] if widget.value_from_datadict(data, {}, name) else []  # type: ignore[arg-type]
    return data.getlist(name)


def _plain(texts: list[str]) -> set[str]:
    """Browsers send line breaks as CRLF, and fields strip what they are sent."""
    return {"\n".join(text.strip().splitlines()) for text in texts} - {""}


def _in_words(bound: forms.BoundField, texts: list[str]) -> str:
    labels = {str(value): label for value, label in getattr(bound.field.widget, "choices", ())}
    return ", ".join(str(labels.get(text, text)) for text in texts)
