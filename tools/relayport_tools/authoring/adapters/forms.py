"""A model tool's write, checked by the vendor's own Django form."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.core.validators import EMPTY_VALUES
from django.db import models
from django.utils.translation import gettext as _
from rest_framework import serializers

from relayport_tools.authoring.adapters.assembly import invalid
from relayport_tools.authoring.adapters.form_arguments import argument_for, parsed
from relayport_tools.authoring.adapters.form_filling import (
    Filling,
    columns_of,
    has_property,
    is_password,
    is_same,
)
from relayport_tools.authoring.adapters.ownership import TenantPath
from relayport_tools.authoring.calls import Call


@dataclass(kw_only=True)
class ModelToolForm:
    form_class: Any
    form_kwargs: Callable[[Call, Any], Mapping[str, Any]] | None
    model: type[models.Model]
    path: TenantPath
    writable: Sequence[str]
    has_defaults: bool
    has_save: bool

    def __post_init__(self) -> None:
        if not (isinstance(self.form_class, type) and issubclass(self.form_class, forms.BaseForm)):
            raise TypeError(_("form: give the class of a Django form."))
        self.is_model_form = issubclass(self.form_class, forms.BaseModelForm)
        self._columns = columns_of(self.model)
        self._declared = self.form_class.base_fields  # type: ignore[attr-defined]
        self._is_fixed = self.form_class.__init__.__module__.startswith("django.forms.")
        self._check()
        # The writable fields that are left to the form. The model's rules check any others.
        self.names = [n for n in self.writable if n in self._declared or n not in self._columns]
        self._arguments = self.arguments("update")

    def arguments(self, action: str) -> dict[str, Any]:
        arguments = {}
        for name in self.names:
            if name not in self._declared:  # Its constructor adds it, so its type is unknown.
                arguments[name] = serializers.JSONField(required=False)
                continue
            field, column = self._declared[name], self._columns.get(name)
            arguments[name] = argument_for(
                field,
                is_fixed=self._is_fixed,
                required=self._is_required(name, action),
                allow_null=(not column or column.null) and not (field.required and self._is_fixed),
            )
        return arguments

    def check_complete(self, action: str) -> None:
        """Every call would fail if the form needs a value that nothing can supply."""
        for name in self._declared.keys() - set(self.writable):
            is_preset = name == self.path.first.name or (
                name in self._columns and self.has_defaults
            )
            if self._is_fixed and self._is_required(name, action) and not is_preset:
                raise TypeError(
                    _("%(action)s needs %(name)s among writable, since the form requires it.")
                    % {"action": action, "name": name}
                )

    def related_models(self) -> set[Any]:
        """Those whose tables the form reads, even for fields that a call leaves out."""
        reached = set()
        for name, field in self._declared.items():
            column = self._columns.get(name)
            if getattr(field, "queryset", None) is not None:
                reached.add(field.queryset.model)
            if column and column.is_relation:
                reached.add(column.related_model)
            if column and column.many_to_many:
                reached.add(column.remote_field.through)
        return reached

    def validate(
        self,
        call: Call,
        row: Any,
        original: Any,
        arguments: dict[str, Any],
        preset: Collection[str],
    ) -> tuple[Any, dict[str, Any]]:
        """Put the form's values on `row`. Returns the form, and the many-to-many lists to set."""

        def construct(instance: Any, data: Any) -> Any:
            own = {"instance": instance} if self.is_model_form else {}
            more = self.form_kwargs(call, instance) if self.form_kwargs else {}
            return self.form_class(**{"data": data, **own, **more})

        given = {name: self._parsed(name, value) for name, value in arguments.items()}
        filling = Filling(self.form_class, construct, row, given, original, preset)
        form = filling.form
        # Its constructor may have taken a field away from this person, or for this record.
        removed = (given.keys() & self.names) - form.fields.keys()
        disabled = {name for name in given if name in form.fields and form.fields[name].disabled}
        if closed := sorted(removed | disabled):
            raise invalid({name: _("This field cannot be set here.") for name in closed})
        parent = form.fields.get(self.path.first.name)
        if isinstance(parent, forms.ModelChoiceField) and not self.path.is_direct:
            parent.queryset = self.path.own_parents(parent.queryset, call.tenant)
        if not filling.is_valid():
            raise invalid({name: list(messages) for name, messages in form.errors.items()})
        changes = {
            name: value
            for name, value in form.cleaned_data.items()
            if name in self._columns and _is_change(filling, name, value)
        }
        lists = {n: changes.pop(n) for n in list(changes) if self._columns[n].many_to_many}
        if not self.is_model_form:
            self._assign(row, changes)
        elif not self.has_save:
            return form, {}  # Its own save() sets them.
        return form, {name: self._members(name, members) for name, members in lists.items()}

    def _parsed(self, name: str, value: Any) -> Any:
        try:
            return parsed(self._arguments.get(name), value)
        except serializers.ValidationError as error:
            raise invalid({name: error.detail}) from None

    def _assign(self, row: Any, changes: dict[str, Any]) -> None:
        """What a ModelForm does by itself. A `save` function may still convert the values."""
        for name, value in changes.items():
            column = self._columns[name]
            if not column.is_relation or isinstance(value, models.Model | None):
                setattr(row, name, value)
            elif not self.has_save:
                setattr(row, column.attname, value or None)
        if self.has_save:
            return
        for name, value in changes.items():
            if value is None and not self._columns[name].null:
                raise invalid({name: self._columns[name].error_messages["null"]})
        filled = {name for name, value in changes.items() if value not in EMPTY_VALUES}
        row.clean_fields(exclude=self._columns.keys() - filled)

    def _members(self, name: str, members: Any) -> Any:
        """Bare ids are looked up first, since a foreign key would take another tenant's too."""
        if all(isinstance(each, models.Model) for each in members or ()):
            return members or ()
        rows = self._columns[name].related_model._default_manager.all()
        try:
            return forms.ModelMultipleChoiceField(rows).clean(members)
        except ValidationError as error:
            raise invalid({name: error.messages}) from None

    def _is_required(self, name: str, action: str) -> bool:
        field, column = self._declared[name], self._columns.get(name)
        if not field.required or field.disabled or field.initial is not None:
            return False
        if action == "update" and is_password(field):
            return self._is_fixed and not self.form_kwargs
        if column is None:
            is_on_record = action == "update" and has_property(self.model, name)
            return self._is_fixed and not self.form_kwargs and not is_on_record
        has_default = column.has_db_default() or (
            column.has_default()
            and (callable(column.default) or column.default not in EMPTY_VALUES)
        )
        return action == "create" and not has_default and (self._is_fixed or not column.blank)

    def _check(self) -> None:
        form_model = self.form_class._meta.model if self.is_model_form else self.model
        if form_model is None or not issubclass(self.model, form_model):
            raise TypeError(
                _("form: %(name)s is not a form of this model.")
                % {"name": self.form_class.__name__}
            )
        if self.form_kwargs is not None:
            check_function("form_kwargs", self.form_kwargs, "call", "row")
        else:
            own = {"instance": None} if self.is_model_form else {}
            try:
                inspect.signature(self.form_class).bind(data=None, **own)
            except TypeError as error:
                raise TypeError(
                    _("form: it cannot be constructed (%(cause)s). Give form_kwargs.")
                    % {"cause": error}
                ) from None
        for name in self.writable:
            field, column = self._declared.get(name), self._columns.get(name)
            if isinstance(field, forms.FileField):
                raise TypeError(
                    _("%(name)s needs a file, which a tool cannot send.") % {"name": name}
                )
            is_owner = name == self.path.first.name and self.path.is_direct
            if is_owner or (field and field.disabled) or isinstance(column, models.AutoField):
                raise TypeError(_("writable: a caller cannot set %(name)s.") % {"name": name})
            if not field and not column and self._is_fixed:
                raise TypeError(
                    _("writable: neither the form nor the model has %(name)s.") % {"name": name}
                )


def _is_change(filling: Filling, name: str, value: Any) -> bool:
    if name in filling.kept:
        return not is_same(value, filling.kept[name])
    if name in filling.given or name not in filling.form.fields:
        return True
    return value not in EMPTY_VALUES  # A new row's field, which the form has filled in or not.


def check_function(option: str, function: Any, *parameters: str) -> None:
    try:
        inspect.signature(function).bind(*parameters)
        is_usable = not inspect.iscoroutinefunction(function)
    except TypeError:
        is_usable = False
    if not is_usable:
        raise TypeError(
            _("%(option)s: give a function, not an async one, that takes (%(parameters)s).")
            % {"option": option, "parameters": ", ".join(parameters)}
        )
