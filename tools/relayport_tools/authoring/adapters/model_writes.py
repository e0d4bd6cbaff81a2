"""Check and store what a model tool's `create` or `update` was sent."""

from collections.abc import Callable, Collection
from copy import copy
from dataclasses import dataclass
from typing import Any

from django.db import models
from django.forms import BaseModelForm

from relayport_tools.authoring.adapters.assembly import invalid
from relayport_tools.authoring.adapters.field_schemas import input_schema
from relayport_tools.authoring.adapters.forms import ModelToolForm
from relayport_tools.authoring.adapters.json_columns import JsonColumns
from relayport_tools.authoring.adapters.ownership import TenantPath
from relayport_tools.authoring.calls import Call
from relayport_tools.authoring.schemas import Schema


@dataclass(kw_only=True)
class ModelWriter:
    model: type[models.Model]
    path: TenantPath
    json: JsonColumns
    form: ModelToolForm | None
    # The class that checks the writable fields which are not left to the form.
    serializer: Any
    save: Callable[[Call, Any, Any], Any] | None

    def schema(self, action: str) -> Schema:
        writer = self.serializer()
        for field in writer.fields.values():
            field.required &= action == "create"
        for name, field in self.form.arguments(action).items() if self.form else ():
            writer.fields[name] = field
        return input_schema(writer)

    def write(
        self,
        action: str,
        call: Call,
        row: Any,
        arguments: dict[str, Any],
        preset: Collection[str] = (),
    ) -> Any:
        """Returns the row as it is stored."""
        original, form = copy(row), None
        lists = self._assign(call, row, arguments, is_new=action == "create")
        if self.form:
            form, form_lists = self.form.validate(call, row, original, arguments, preset)
            lists |= form_lists
        # Each field has been checked. These are the model's rules across fields and rows.
        if not isinstance(form, BaseModelForm):
            row.clean()
        unfilled = self._unfilled(row, arguments) if action == "create" else set()
        row.validate_unique(exclude=unfilled)
        row.validate_constraints(exclude=unfilled)
        row = self._save(call, row, form)
        self.json.write_exactly(row)
        for name, members in lists.items():
            getattr(row, name).set(members)
        row.refresh_from_db()
        return row

    def _assign(
        self, call: Call, row: Any, arguments: dict[str, Any], *, is_new: bool
    ) -> dict[str, Any]:
        """Check and set the fields that no form declares. Returns the many-to-many lists."""
        writer = self.serializer(None if is_new else row, data=arguments, partial=not is_new)
        if not self.path.is_direct and (parent := writer.fields.get(self.path.first.name)):
            parent.queryset = self.path.own_parents(parent.queryset, call.tenant)
        if not writer.is_valid():
            raise invalid(writer.errors)
        values = writer.validated_data
        lists = {f.name: values.pop(f.name) for f in row._meta.many_to_many if f.name in values}
        for name, value in values.items():
            setattr(row, name, value)
        return lists

    def _unfilled(self, row: Any, arguments: dict[str, Any]) -> set[str]:
        """The empty fields of a new row, which the vendor's own saving may yet fill in."""
        if not (self.save or self.form):
            return set()
        empty = (f.name for f in row._meta.concrete_fields if getattr(row, f.attname) in ("", None))
        return set(empty) - arguments.keys()

    def _save(self, call: Call, row: Any, form: Any) -> Any:
        if self.save:
            saved = self.save(call, row, form)
        else:
            saved = form.save() if isinstance(form, BaseModelForm) else row.save()
        row = saved if isinstance(saved, self.model) else row
        if row._state.adding:
            raise RuntimeError(
                "save must save the row that it is given, or return one that it made."
            )
        return row
