"""Tools from the actions of a DRF viewset, which runs as it would behind its own URL."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.contrib.auth import get_user_model
from django.utils.translation import gettext as _
from rest_framework.request import Request

from relayport_tools.authoring.adapters.assembly import (
    AdapterOptions,
    Assembly,
    paging_arguments,
    take_paging,
)
from relayport_tools.authoring.adapters.dispatching import (
    PagedResponse,
    ToolRequest,
    as_tool_view,
    data_of,
)
from relayport_tools.authoring.adapters.field_schemas import (
    arguments_schema,
    input_schema,
    key_schema,
)
from relayport_tools.authoring.adapters.list_filters import filter_arguments, timestamp_bounds
from relayport_tools.authoring.adapters.list_paging import page_of
from relayport_tools.authoring.adapters.records import Records
from relayport_tools.authoring.adapters.whole_days import bound_for, day_of
from relayport_tools.authoring.calls import Call
from relayport_tools.authoring.definitions import Tool
from relayport_tools.authoring.schemas import Schema

# Our name for each of DRF's actions: its handler, its method and whether it is about one record.
_STANDARD = {
    "search": ("list", "get", False),
    "get": ("retrieve", "get", True),
    "create": ("create", "post", False),
    "update": ("partial_update", "patch", True),
    "delete": ("destroy", "delete", True),
}
_BY_DEFAULT = ("search", "get", "create", "update")


@dataclass(frozen=True)
class _Action:
    name: str
    handler: str
    method: str
    is_detail: bool
    # What `@action` was given, such as its own `permission_classes`.
    overrides: Mapping[str, Any]

    @property
    def is_read(self) -> bool:
        return self.method == "get"

    @property
    def is_list(self) -> bool:
        return self.is_read and not self.is_detail


@dataclass(kw_only=True)
class ViewsetTools:
    domain: str
    viewset: Any
    serializers: Mapping[str, Any]
    query: Mapping[str, str]
    prepare: Callable[[Call], None]
    options: AdapterOptions

    def __post_init__(self) -> None:
        if not hasattr(self.viewset, "get_extra_actions"):
            raise TypeError(_("this is not a DRF viewset."))
        self._view_class = as_tool_view(self.viewset)
        self._model = self._find_model()
        self._lookup = getattr(self.viewset, "lookup_field", "pk")
        self._key = "id" if self._lookup == "pk" else self._lookup
        self._field_names: set[str] = set()
        meta = self._model and self._model._meta
        noun, plural = (meta.verbose_name, meta.verbose_name_plural) if meta else [self.domain] * 2
        self._assembly = Assembly(self.domain, noun, plural, self._key, self.options, self.prepare)

    def tools(self, names: Collection[str] | None) -> list[Tool]:
        offered = self._offered()
        names = [name for name in _BY_DEFAULT if name in offered] if names is None else names
        if unknown := sorted(set(names) - set(offered)):
            raise TypeError(
                _("no such action: %(names)s. It has %(offered)s.")
                % {"names": ", ".join(unknown), "offered": ", ".join(offered)}
            )
        tools = [self._tool(offered[name]) for name in names]
        self._assembly.check_named_fields(self._field_names)
        return tools

    def _offered(self) -> dict[str, _Action]:
        actions = [_Action(name, *parts, {}) for name, parts in _STANDARD.items()]
        for extra in self.viewset.get_extra_actions():
            methods = [method for method, name in extra.mapping.items() if name == extra.__name__]
            method = next((each for each in methods if each not in ("get", "head")), "get")
            actions.append(
                _Action(extra.__name__, extra.__name__, method, extra.detail, extra.kwargs)
            )
        return {
            action.name: action
            for action in actions
            if hasattr(self.viewset, action.handler)
            and action.method in self.viewset.http_method_names
        }

    def _tool(self, action: _Action) -> Tool:
        handler = getattr(self.viewset, action.handler)
        view = self._idle_view(action)
        serializer = self._serializer(action, view)
        records = Records(serializer, self.options.get("money", {}))
        # A handler of the vendor's own may answer with anything.
        is_stock = handler.__module__.startswith("rest_framework.")
        promised = records if is_stock else records.loosened()
        result = promised.schema if action.is_read else promised.write_schema
        if action.is_list:
            result = promised.page_schema if is_stock else promised.any_page_schema
        dispatch = self._view_class.as_view(
            {action.method: action.handler},
            **{"detail": action.is_detail, "basename": self.domain, **action.overrides},
        )
        bounds = timestamp_bounds(view, self._model) if action.name == "search" else {}
        self._field_names.update(serializer.fields if serializer is not None else ())
        return self._assembly.tool(
            action.name,
            "read" if action.is_read else "write",
            partial(self._run, action, dispatch, records, bounds),
            self._arguments(action, view, serializer),
            result,
            fields=records.fields,
            description=" ".join(inspect.cleandoc(handler.__doc__ or "").split()),
        )

    def _run(
        self,
        action: _Action,
        dispatch: Any,
        records: Records,
        bounds: Mapping[str, str],
        call: Call,
        given: dict[str, Any],
    ) -> dict[str, Any]:
        for name in bounds.keys() & given.keys():
            if day := day_of(given[name]):
                given[name] = bound_for(bounds[name], day).isoformat()
        key = given.pop(self._key) if action.is_detail else None
        paging = take_paging(given) if action.is_list else None
        query, body = (given, None) if action.is_read else ({}, given)
        request = ToolRequest(action.method, query, body)
        request.call, request.user, request.paging = call, call.user, paging
        url_name = getattr(self.viewset, "lookup_url_kwarg", None) or self._lookup
        response = dispatch(request, **({url_name: str(key)} if action.is_detail else {}))
        data = data_of(response)
        if not action.is_read:
            if isinstance(data, Mapping):
                key = data.get(self._key, key)
            return self._assembly.written(action.name, key, records.shown(data))
        if isinstance(response, PagedResponse):
            items, next_cursor = data["items"], data["next_cursor"]
        elif isinstance(data, list):
            items, next_cursor = page_of(data, *paging) if paging else (data, None)
        else:
            return records.shown(data) if isinstance(data, Mapping) else {"value": data}
        return {"next_cursor": next_cursor, "items": list(map(records.shown, items))}

    def _arguments(self, action: _Action, view: Any, serializer: Any) -> Schema:
        properties: dict[str, Schema] = {}
        required: list[str] = []
        if action.is_read:
            properties = {n: {"type": "string", "description": d} for n, d in self.query.items()}
            if action.name == "search":
                properties |= filter_arguments(view, self._model)
            if action.is_list:
                properties |= paging_arguments()
        elif serializer is not None:
            body = input_schema(serializer, partial=action.method == "patch")
            properties, required = body["properties"], body.get("required", [])
        if action.is_detail:
            key = {self._key: self._key_schema()}
            properties, required = key | properties | key, list(dict.fromkeys([*key, *required]))
        return arguments_schema(properties, required)

    def _key_schema(self) -> Schema:
        if self._model is None:
            return {"type": "string"}
        meta = self._model._meta
        column = ({f.name: f for f in meta.fields} | {"pk": meta.pk}).get(self._lookup)
        return key_schema(column) if column else {"type": "string"}

    def _idle_view(self, action: _Action) -> Any:
        """The view as schema generators show it one: with no real request, and flagged so."""
        view = self.viewset(**action.overrides)
        view.request = Request(ToolRequest(action.method, {}))
        view.request.user = get_user_model()()
        view.action, view.detail, view.swagger_fake_view = action.handler, action.is_detail, True
        view.args, view.kwargs, view.format_kwarg = (), {}, None
        return view

    def _serializer(self, action: _Action, view: Any) -> Any:
        """None for an action that has none of its own."""
        try:
            if action.name in self.serializers:
                chosen = self.serializers[action.name]
            elif action.name == "delete" or not hasattr(view, "get_serializer_class"):
                return None
            else:
                chosen = view.get_serializer_class()
                is_own = action.name in _STANDARD or "serializer_class" in action.overrides
                if not is_own and chosen is self._usual_serializer_class():
                    return None
            if chosen is None:
                return None
            serializer = chosen(context={"request": view.request, "view": view, "format": None})
            serializer.fields  # noqa: B018  (built on first use, which must fail here if at all)
        except Exception as error:
            raise TypeError(
                _(
                    "the serializer of %(action)s cannot be made without a real request "
                    "(%(error)r). Check for view.swagger_fake_view there, or name one that can "
                    "in serializers."
                )
                % {"action": action.name, "error": error}
            ) from error
        return serializer

    def _usual_serializer_class(self) -> Any:
        return self._idle_view(_Action("get", *_STANDARD["get"], {})).get_serializer_class()

    def _find_model(self) -> Any:
        if (queryset := getattr(self.viewset, "queryset", None)) is not None:
            return queryset.model
        declared = [getattr(self.viewset, "serializer_class", None), *self.serializers.values()]
        models = (getattr(getattr(each, "Meta", None), "model", None) for each in declared)
        return next(filter(None, models), None)
