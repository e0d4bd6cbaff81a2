"""Fill a form from a call that, unlike a browser, sends only some of the fields.

A field that the call leaves out keeps the record's value. The form still checks that value, since
a changed field can make it wrong, as a new kind of schedule does to the old schedule. To tell
what the call caused from what was so already, the form is also run on the unchanged record, but
only when it objects to such a field or gives it a new value.
"""

from collections.abc import Callable, Collection, Mapping
from copy import copy, deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.core.validators import EMPTY_VALUES
from django.db import models
from django.db.models.expressions import DatabaseDefault
from django.http import QueryDict

from relayport_tools.authoring.adapters.form_arguments import as_input, can_read, in_terms_of


def columns_of(model: Any) -> dict[str, Any]:
    return {each.name: each for each in (*model._meta.concrete_fields, *model._meta.many_to_many)}


def has_property(model: type[models.Model], name: str) -> bool:
    return isinstance(getattr(model, name, None), property)


def is_password(each: Any) -> bool:
    """A page never shows its stored value, so the form takes whatever it gets for a new one."""
    widget = each.widget
    return isinstance(widget, forms.PasswordInput) and not (widget.render_value or each.disabled)


@dataclass
class Filling:
    form_class: Any
    # From the row and the data to the form.
    construct: Callable[[Any, QueryDict], Any]
    row: Any
    given: Mapping[str, Any]
    # The row before any of the call's changes.
    original: Any
    # The fields of a new row that the tenant and `defaults` have set.
    preset: Collection[str] = ()
    is_comparison: bool = False
    # The stored value of each field that the call left out, and what the form said against it.
    kept: dict[str, Any] = field(default_factory=dict, init=False)
    objections: dict[str, list[str]] = field(default_factory=dict, init=False)

    @cached_property
    def form(self) -> Any:
        # Constructors read `self.data` too, so it is filled before they run.
        data = QueryDict(mutable=True)
        for name, declared in self.form_class.base_fields.items():
            key = f"{self.form_class.prefix}-{name}" if self.form_class.prefix else name
            _put(data, key, as_input(declared, self._value(name, declared, declared.initial)))
        form = self.construct(self.row, data)
        self.kept.clear()  # The constructor may have removed a field, or changed its widget.
        for name, each in form.fields.items():
            value = as_input(each, self._value(name, each, form.get_initial_for_field(each, name)))
            _put(data, form.add_prefix(name), value)
            is_omitted = name not in self.given and name not in self.kept
            _hand_over(each.widget, value, is_omitted=is_omitted)
            if name in self._columns and not self.row._state.adding:
                form.initial.setdefault(name, in_terms_of(each, self._stored(name)))
            if name in self.kept:
                self._keep(form, name, each)
            elif self._is_left_blank(name, each):
                _keep_blank(form, name)
        self._keep_through_clean(form)
        return form

    def is_valid(self) -> bool:
        """A ModelForm sets all of its fields on the row, and has the model check each again."""
        form, row = self.form, self.row
        if row._state.adding:
            return bool(form.is_valid())
        blank = [n for n, each in form.fields.items() if self._is_left_blank(n, each)]
        passwords = {name: getattr(row, name) for name in blank if name in self._columns}
        clean_fields = row.clean_fields

        def clean_changed_fields(exclude: Collection[str] | None = None) -> None:
            for name, stored in passwords.items():
                if getattr(row, name) in EMPTY_VALUES:
                    setattr(row, name, stored)
            unchanged = {
                name
                for name, stored in (self.kept | passwords).items()
                if not self._columns[name].many_to_many and is_same(self._stored(name), stored)
            }
            clean_fields(exclude={*(exclude or ()), *unchanged})

        row.clean_fields = clean_changed_fields
        try:
            return bool(form.is_valid())
        finally:
            del row.clean_fields

    def _is_left_blank(self, name: str, each: Any) -> bool:
        return is_password(each) and name not in self.given and not self.row._state.adding

    @cached_property
    def _columns(self) -> dict[str, Any]:
        return columns_of(self.row)

    def _value(self, name: str, each: Any, initial: Any) -> Any:
        if name in self.given:
            return self.given[name]
        if self._is_left_blank(name, each):
            return None
        if name not in self._columns:
            if has_property(type(self.row), name) and not self.row._state.adding:
                return in_terms_of(each, _copied(getattr(self.row, name)))
            return initial() if callable(initial) else initial
        stored = self._stored(name)
        is_open = self.row._state.adding and name not in self.preset
        if is_open and (each.initial is not None or stored in each.empty_values):
            return each.initial() if callable(each.initial) else each.initial
        self.kept[name] = stored
        return in_terms_of(each, _copied(stored))

    def _stored(self, name: str) -> Any:
        column = self._columns[name]
        if column.many_to_many:
            return [] if self.row._state.adding else getattr(self.row, name).all()
        stored = getattr(self.row, column.attname)
        if isinstance(stored, DatabaseDefault):
            return None if hasattr(column.db_default, "resolve_expression") else column.db_default
        return getattr(self.row, name) if column.is_relation and stored is not None else stored

    def _keep(self, form: Any, name: str, each: Any) -> None:
        """Run the field's checks on the stored value, and let that value stand as its result."""
        stored, clean_field = self.kept[name], each.clean
        clean_method = getattr(form, f"clean_{name}", None)
        is_readable = can_read(each, in_terms_of(each, stored))
        # With no method of its own to convert it, `clean()` expects the value in the field's type.
        result = _copied(stored if clean_method else in_terms_of(each, stored))

        def clean(value: Any, *initial: Any) -> Any:
            try:
                if is_readable:
                    form.cleaned_data[name] = clean_field(value)
                    if clean_method:
                        clean_method()
            except ValidationError as error:
                self.objections[name] = error.messages
                if not self._was_so_already(name):
                    raise
            return result

        each.clean, each.has_changed = clean, lambda initial, data: False
        setattr(form, f"clean_{name}", lambda: result)

    def _was_so_already(self, name: str) -> bool:
        if self.is_comparison or self.row._state.adding:
            return self.is_comparison
        return self._unchanged.objections.get(name) == self.objections[name]

    def _keep_through_clean(self, form: Any) -> None:
        """`clean()` may change a field that was left out, but only because of one that was sent."""
        clean_form = form.clean

        def clean() -> Any:
            cleaned = clean_form()
            cleaned = form.cleaned_data if cleaned is None else cleaned
            for name, stored in self.kept.items():
                if name not in cleaned or is_same(cleaned[name], stored):
                    continue
                if is_same(cleaned[name], in_terms_of(form.fields[name], stored)) or (
                    not (self.row._state.adding or form.errors)
                    and is_same(cleaned[name], self._unchanged.form.cleaned_data.get(name))
                ):
                    cleaned[name] = stored
            return cleaned

        if not self.is_comparison:
            form.clean = clean

    @cached_property
    def _unchanged(self) -> "Filling":
        extras = {name: value for name, value in self.given.items() if name not in self._columns}
        unchanged = replace(self, row=copy(self.original), given=extras, is_comparison=True)
        unchanged.form.is_valid()
        return unchanged


def is_same(one: Any, other: Any) -> bool:
    if isinstance(one, models.QuerySet) and isinstance(other, models.QuerySet):
        return one is other or set(one) == set(other)
    return bool(one == other)


def _copied(stored: Any) -> Any:
    """The form may change a list or a dict in place."""
    return deepcopy(stored) if isinstance(stored, list | dict) else stored


def _keep_blank(form: Any, name: str) -> None:
    """The field's own method may object to a blank password, but not make a hash of it."""
    clean_method = getattr(form, f"clean_{name}", lambda: None)

    def clean() -> Any:
        blank = form.cleaned_data[name]
        clean_method()
        return blank

    setattr(form, f"clean_{name}", clean)


def _put(data: Any, key: str, value: Any) -> None:
    if isinstance(value, list):
        data.setlist(key, value)
    elif value is not None and value is not False:  # As a browser leaves out an unticked box.
        data[key] = value


def _hand_over(widget: forms.Widget, value: Any, *, is_omitted: bool) -> None:
    """Each kind of widget spreads a value over the data in its own way, so we go round that.

    Every form has its own copies of its fields and widgets, so no other form is affected.
    """
    vars(widget).update(
        value_from_datadict=lambda *_: value, value_omitted_from_data=lambda *_: is_omitted
    )
