"""Search, get, create and update tools from a Django model."""

from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models.constants import LOOKUP_SEP
from django.forms import BaseForm, BaseModelForm
from django.utils.translation import gettext as _
from rest_framework import ISO_8601, serializers

from relayport_tenants.base.errors import InvalidArguments, NotFound
from relayport_tools.authoring.adapters.assembly import (
    AdapterOptions,
    Assembly,
    invalid,
    paging_arguments,
    take_paging,
)
from relayport_tools.authoring.adapters.field_schemas import (
    argument_schema,
    arguments_schema,
    input_schema,
    key_schema,
)
from relayport_tools.authoring.adapters.forms import ModelToolForm, check_function
from relayport_tools.authoring.adapters.indexed_search import ORDER, IndexedSearch
from relayport_tools.authoring.adapters.json_columns import JsonColumns
from relayport_tools.authoring.adapters.ownership import TenantPath
from relayport_tools.authoring.adapters.records import Records
from relayport_tools.authoring.adapters.whole_days import WHOLE_DAY, bound_for, day_of
from relayport_tools.authoring.arguments.durations import DURATION_FORMAT
from relayport_tools.authoring.calls import Call
from relayport_tools.authoring.definitions import Tool
from relayport_tools.authoring.paging import cuttable, paginate
from relayport_tools.authoring.schemas import Schema

ACTIONS = ("search", "get", "create", "update")
MAX_QUERY_LENGTH = 200
_COMPARISONS = {"": "", "gt": "Above", "gte": "From", "lt": "Below", "lte": "Up to"}
# The other lookups that a filter may have: the columns that each suits, and its description.
_LOOKUPS: dict[str, tuple[Any, str]] = {
    "iexact": (models.CharField | models.TextField, "The whole {name}, in any case."),
    "contains": (models.JSONField | ArrayField, "What {name} must contain."),
}

# The models whose tables some model tool reads, for the system check that they have been opened.
reached_models: set[type[models.Model]] = set()


@dataclass(kw_only=True)
class ModelTools:
    domain: str
    model: type[models.Model]
    tenant: str
    fields: Sequence[str]
    writable: Sequence[str]
    search: Sequence[str]
    filters: Sequence[str]
    lookup: str | None
    defaults: Callable[[Call], Mapping[str, Any]] | None
    form: type[BaseForm] | None
    form_kwargs: Callable[[Call, Any], Mapping[str, Any]] | None
    save: Callable[[Call, Any, Any], Any] | None
    prepare: Callable[[Call], None] | None
    options: AdapterOptions

    def __post_init__(self) -> None:
        meta = self.model._meta
        if any(isinstance(each, str) for each in (self.fields, self.writable, self.search)):
            raise TypeError(_("name each field, in a list."))
        self._path = TenantPath(self.model, self.tenant)
        self._indexed = IndexedSearch(self.model, self._path, self.search)
        self._key: Any = meta.get_field(self.lookup) if self.lookup else meta.pk
        shown = list(dict.fromkeys([self._key.name, *self.fields]))
        self._reader = _serializer_class(self.model, shown)
        self._form = self._adapted_form()
        in_form = self._form.names if self._form else ()
        self._writer = _serializer_class(self.model, [n for n in self.writable if n not in in_form])
        self._filter_fields = _serializer_class(self.model, self._filtered_names())().fields
        self._records = Records(self._reader(), self.options.get("money", {}))
        self._lists = [field.name for field in meta.many_to_many if field.name in shown]
        self._json, self._shown_json = JsonColumns(self.model), JsonColumns(self.model, shown)
        noun, plural = meta.verbose_name, meta.verbose_name_plural
        self._assembly = Assembly(
            self.domain, noun, plural, self._key.name, self.options, self.prepare
        )
        self._assembly.check_named_fields([*shown, *self.writable])
        self._check_fields()
        reached_models.update(self._reached(shown))

    def tools(self, actions: Collection[str] | None) -> list[Tool]:
        if actions is None:
            actions = ACTIONS if self.writable else ("search", "get")
        if unknown := sorted(set(actions) - set(ACTIONS)):
            raise TypeError(_("no such action: %(names)s.") % {"names": ", ".join(unknown)})
        if not self.writable and {"create", "update"} & set(actions):
            raise TypeError(_("create and update need writable fields."))
        if "create" in actions:
            self._check_creatable()
        records, key = self._records, {self._key.name: key_schema(self._key)}
        for action in {"create", "update"} & set(actions):
            if self._form:
                self._form.check_complete(action)
        changes = self._write_schema("update")
        needed = [name for name in changes.get("required", ()) if name not in key]
        parts: dict[str, Any] = {
            "search": ("read", self._search, self._search_schema(), records.page_schema),
            "get": ("read", self._get, arguments_schema(key, [*key]), records.schema),
            "create": ("write", self._create, self._write_schema("create"), records.write_schema),
            "update": (
                "write",
                self._update,
                arguments_schema(key | changes["properties"] | key, [*key, *needed]),
                records.write_schema,
            ),
        }
        return [self._assembly.tool(name, *parts[name], fields=records.fields) for name in actions]

    def _adapted_form(self) -> ModelToolForm | None:
        if (self.form is not None or self.save is not None) and not self.writable:
            raise TypeError(_("form and save need writable fields."))
        if self.save is not None:
            check_function("save", self.save, "call", "row", "form")
        if self.form is None:
            if self.form_kwargs is not None:
                raise TypeError(_("form_kwargs needs a form."))
            return None
        return ModelToolForm(
            form_class=self.form,
            form_kwargs=self.form_kwargs,
            model=self.model,
            path=self._path,
            writable=self.writable,
            has_defaults=self.defaults is not None,
            has_save=self.save is not None,
        )

    def _write_schema(self, action: str) -> Schema:
        writer = self._writer()
        for field in writer.fields.values():
            field.required &= action == "create"
        for name, field in self._form.arguments(action).items() if self._form else ():
            writer.fields[name] = field
        return input_schema(writer)

    def _search(self, call: Call, arguments: dict[str, Any]) -> dict[str, Any]:
        cursor, limit = take_paging(arguments)
        rows = self._rows(call).prefetch_related(*self._lists)
        words = arguments.pop("query", "").split() if self.search else []
        filters = (self._condition(name, value) for name, value in arguments.items())
        condition = models.Q(*map(self._indexed.has_word, words), *filters)
        if words or not all(map(self._indexed.is_leakproof, arguments)):
            page = self._indexed.page(rows, call.tenant, condition, cursor, limit)
        else:
            page = paginate(rows.filter(condition), cursor, limit, order_by=ORDER)
        self._shown_json.read_exactly(page.items)
        items = self._reader(page.items, many=True).data
        shown = {"next_cursor": page.next_cursor, "items": list(map(self._records.shown, items))}
        return cuttable(shown, page)

    def _get(self, call: Call, arguments: dict[str, Any]) -> dict[str, Any]:
        return self._shown(self._find(call, self._rows(call), arguments))

    def _create(self, call: Call, arguments: dict[str, Any]) -> dict[str, Any]:
        defaults = self.defaults(call) if self.defaults else {}
        row = self.model(**defaults)
        owner = self._path.value(call.tenant)
        if self._path.is_direct:
            setattr(row, self._path.first.attname, owner)
        preset = [f.name for f in row._meta.fields if {f.name, f.attname} & defaults.keys()]
        return self._write("create", call, row, arguments, [*preset, self._path.first.name])

    def _update(self, call: Call, arguments: dict[str, Any]) -> dict[str, Any]:
        row = self._find(call, self._rows(call).select_for_update(of=["self"]), arguments)
        if not arguments:
            raise InvalidArguments(_("Give at least one field to change."))
        self._json.read_exactly([row])  # Saving writes every column.
        return self._write("update", call, row, arguments)

    def _write(
        self,
        action: str,
        call: Call,
        row: Any,
        arguments: dict[str, Any],
        preset: Collection[str] = (),
    ) -> dict[str, Any]:
        original, form = copy(row), None
        lists = self._assign(call, row, arguments, is_new=action == "create")
        if self._form:
            form, form_lists = self._form.validate(call, row, original, arguments, preset)
            lists |= form_lists
        # Each field has been checked. These are the model's rules across fields and rows.
        if not isinstance(form, BaseModelForm):
            row.clean()
        unfilled = self._unfilled(row, arguments) if action == "create" else set()
        row.validate_unique(exclude=unfilled)
        row.validate_constraints(exclude=unfilled)
        row = self._save(call, row, form)
        self._json.write_exactly(row)
        for name, members in lists.items():
            getattr(row, name).set(members)
        row.refresh_from_db()
        return self._assembly.written(action, getattr(row, self._key.attname), self._shown(row))

    def _assign(
        self, call: Call, row: Any, arguments: dict[str, Any], *, is_new: bool
    ) -> dict[str, Any]:
        """Check and set the fields that no form declares. Returns the many-to-many lists."""
        writer = self._writer(None if is_new else row, data=arguments, partial=not is_new)
        if not self._path.is_direct and (parent := writer.fields.get(self._path.first.name)):
            parent.queryset = self._path.own_parents(parent.queryset, call.tenant)
        if not writer.is_valid():
            raise invalid(writer.errors)
        values = writer.validated_data
        lists = {f.name: values.pop(f.name) for f in row._meta.many_to_many if f.name in values}
        for name, value in values.items():
            setattr(row, name, value)
        return lists

    def _unfilled(self, row: Any, arguments: dict[str, Any]) -> set[str]:
        """The empty fields of a new row, which the vendor's own saving may yet fill in."""
        if not (self.save or self._form):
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

    def _rows(self, call: Call) -> Any:
        return self._path.own(self.model._default_manager.all(), call.tenant)

    def _find(self, call: Call, rows: Any, arguments: dict[str, Any]) -> Any:
        key = arguments.pop(self._key.name)
        try:
            condition = models.Q((self._key.attname, self._key.to_python(key)))
            if not self._indexed.is_leakproof(self._key.name):
                rows = rows.filter(pk__in=self._indexed.keys(rows.db, call.tenant, condition, 1))
            return rows.get(condition)
        except (self.model.DoesNotExist, ValidationError):  # type: ignore[attr-defined]
            names = {"noun": self._assembly.noun, "id": key}
            raise NotFound(_("There is no %(noun)s %(id)s.") % names) from None

    def _shown(self, row: Any) -> dict[str, Any]:
        self._shown_json.read_exactly([row])
        return self._records.shown(self._reader(row).data)

    def _filtered_names(self) -> list[str]:
        return list(dict.fromkeys(name.partition(LOOKUP_SEP)[0] for name in self.filters))

    def _condition(self, argument: str, value: Any) -> models.Q:
        name, _separator, comparison = argument.partition(LOOKUP_SEP)
        is_timestamp = isinstance(self._filter_fields[name], serializers.DateTimeField)
        if not is_timestamp or not (day := day_of(value)):
            return models.Q((argument, self._filter_value(argument, value)))
        if comparison:
            return models.Q((argument, bound_for(comparison, day)))
        return models.Q((f"{name}__range", day))

    def _filter_value(self, argument: str, value: Any) -> Any:
        column: Any = self.model._meta.get_field(argument.partition(LOOKUP_SEP)[0])
        try:
            if column.is_relation:
                return column.target_field.to_python(value)
            return self._filter_fields[column.name].to_internal_value(value)
        except serializers.ValidationError as error:
            raise invalid({argument: error.detail}) from None
        except ValidationError as error:
            raise invalid({argument: error.messages}) from None

    def _search_schema(self) -> Schema:
        properties: dict[str, Schema] = {}
        if self.search:
            properties["query"] = {
                "type": "string",
                "maxLength": MAX_QUERY_LENGTH,
                "description": f"Words to find in {', '.join(self.search)}.",
            }
        for argument in self.filters:
            name, _separator, comparison = argument.partition(LOOKUP_SEP)
            column, field = self.model._meta.get_field(name), self._filter_fields[name]
            suits, wording = _LOOKUPS.get(comparison, ((), ""))
            is_known = comparison in _COMPARISONS or isinstance(column, suits)
            if not is_known or argument in (*properties, *paging_arguments()):
                raise TypeError(_("filters: %(name)s cannot be a filter.") % {"name": argument})
            field.allow_null = False
            schema = key_schema(column) if column.is_relation else argument_schema(field)
            if wording:
                schema["description"] = wording.format(name=name)
            elif comparison:
                schema["description"] = f"{_COMPARISONS[comparison]} this {name}."
                if isinstance(field, serializers.DurationField):
                    schema["description"] += f" {DURATION_FORMAT}"
            if isinstance(field, serializers.DateTimeField):
                schema["description"] = f"{schema.get('description', '')} {WHOLE_DAY}".strip()
            properties[argument] = schema
        return arguments_schema(properties | paging_arguments(), [])

    def _check_fields(self) -> None:
        meta, owner = self.model._meta, self._path.first.name
        for name in self.search:
            if meta.get_field(name).is_relation:
                raise TypeError(_("search: %(name)s is not text.") % {"name": name})
        for name, field in self._writer().fields.items():
            if field.read_only or (name == owner and self._path.is_direct):
                raise TypeError(_("writable: a caller cannot set %(name)s.") % {"name": name})
        unique = [*meta.unique_together, *(each.fields for each in meta.total_unique_constraints)]
        if not self._key.unique and not any(set(u) <= {self._key.name, owner} for u in unique):
            raise TypeError(
                _("lookup: %(name)s must be unique, alone or together with %(owner)s.")
                % {"name": self._key.name, "owner": owner}
            )
        if not self._key.unique and not self._path.is_direct:
            raise TypeError(_("lookup: %(name)s must be unique.") % {"name": self._key.name})

    def _check_creatable(self) -> None:
        first = self._path.first
        if self._path.is_direct and first.primary_key:
            raise TypeError(_("a tenant's own row cannot be created. Leave create out of actions."))
        if not self._path.is_direct and first.name not in self.writable and not self.defaults:
            raise TypeError(_("create needs %(name)s among writable.") % {"name": first.name})

    def _reached(self, shown: Sequence[str]) -> set[Any]:
        reached = {self.model, *(step.model for step in self._path.steps)}
        for field in self.model._meta.get_fields():
            if field.is_relation and field.name in self.writable:
                reached.add(field.related_model)
            if isinstance(field, models.ManyToManyField) and field.name in (*shown, *self.writable):
                reached |= {field.related_model, field.remote_field.through}
        return reached | self._form.related_models() if self._form else reached


def _serializer_class(model: type[models.Model], names: Sequence[str]) -> Any:
    # The project's own DRF settings must not change the contract's dates.
    iso: dict[str, Any] = {"format": ISO_8601, "input_formats": [ISO_8601]}
    dated = (f.name for f in model._meta.fields if isinstance(f, models.DateField))
    options = {
        "model": model,
        "fields": list(names),
        "extra_kwargs": {name: dict(iso) for name in dated},
        "validators": [],
    }
    return type(
        f"{model.__name__}Tools",
        (serializers.ModelSerializer,),
        {"Meta": type("Meta", (), options)},
    )
