"""The decorators with which a vendor writes tools."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any, TypedDict, TypeVar, Unpack, overload

from django.db.models import Model
from django.forms import BaseForm
from django.utils.translation import gettext as _

from relayport_events.types import declare
from relayport_tenants.models import Tenant
from relayport_tools.authoring.adapters.assembly import AdapterOptions, defining
from relayport_tools.authoring.adapters.models import ModelTools
from relayport_tools.authoring.adapters.users import acting_as
from relayport_tools.authoring.adapters.viewsets import ViewsetTools
from relayport_tools.authoring.calls import Actor, Call
from relayport_tools.authoring.definitions import Access, DefinitionError, Text, Tool, ToolGroup
from relayport_tools.authoring.functions import tool_from_function
from relayport_tools.authoring.results import WriteResult
from relayport_tools.jobs.starting import DEFAULT_TIME_LIMIT, as_job

Function = TypeVar("Function", bound=Callable[..., Any])


class ToolOptions(TypedDict, total=False):
    # The action, if it is not to be the function's name.
    name: str
    title: Text
    # What to use instead.
    deprecated: str
    # Its effects, or its data, are outside our database.
    external: bool
    # Runs before tenant scope begins, to load what tools may not read, such as `call.user`.
    prepare: Callable[[Call], None]


class Toolset(ToolGroup):
    """The tools of one domain. The function `adjust` in `inventory` is `inventory.adjust`."""

    def __init__(self, domain: str, *, events: Iterable[str] = ()) -> None:
        super().__init__()
        self.domain = domain
        declare(*events)

    @overload
    def read(self, function: Function, /) -> Function: ...
    @overload
    def read(self, /, **options: Unpack[ToolOptions]) -> Callable[[Function], Function]: ...
    def read(self, function: Any = None, /, **options: Unpack[ToolOptions]) -> Any:
        """A tool that changes nothing. Postgres holds it to that."""
        register = self._decorator("read", options, lambda tool: tool)
        return register(function) if function else register

    @overload
    def write(self, function: Function, /) -> Function: ...
    @overload
    def write(self, /, **options: Unpack[ToolOptions]) -> Callable[[Function], Function]: ...
    def write(self, function: Any = None, /, **options: Unpack[ToolOptions]) -> Any:
        """A tool that changes data, once for each idempotency key."""
        register = self._decorator("write", options, _with_write_result)
        return register(function) if function else register

    def job(
        self,
        access: Access,
        *,
        time_limit: timedelta = DEFAULT_TIME_LIMIT,
        **options: Unpack[ToolOptions],
    ) -> Callable[[Function], Function]:
        """A tool that answers at once with a job id, and runs in a worker."""
        if access not in ("read", "write"):
            raise DefinitionError(
                f"{self.domain}: " + _('a job is declared as job("read") or job("write").')
            )
        return self._decorator(access, options, lambda tool: as_job(tool, time_limit))

    def add_model(
        self,
        model: type[Model],
        *,
        tenant: str,
        fields: Sequence[str],
        writable: Sequence[str] = (),
        search: Sequence[str] = (),
        filters: Sequence[str] = (),
        lookup: str | None = None,
        actions: Collection[str] | None = None,
        defaults: Callable[[Call], Mapping[str, Any]] | None = None,
        form: type[BaseForm] | None = None,
        form_kwargs: Callable[[Call, Any], Mapping[str, Any]] | None = None,
        save: Callable[[Call, Any, Any], Any] | None = None,
        prepare: Callable[[Call], None] | None = None,
        **options: Unpack[AdapterOptions],
    ) -> None:
        """`search` and `get` tools; with `writable` fields, `create` and `update` too.

        `tenant` is the path to a row's owner, such as "customer" or "ticket__customer".
        `form` checks each write, and `save(call, row, form)` stores it in place of `row.save()`.
        """
        with defining(self.domain, model, options):
            adapter = ModelTools(
                domain=self.domain,
                model=model,
                tenant=tenant,
                fields=fields,
                writable=writable,
                search=search,
                filters=filters,
                lookup=lookup,
                defaults=defaults,
                form=form,
                form_kwargs=form_kwargs,
                save=save,
                prepare=prepare,
                options=options,
            )
            self.add(*adapter.tools(actions))

    def add_viewset(
        self,
        viewset: type,
        *,
        user: Callable[[Tenant, Actor], Any],
        without_actor: Callable[[Tenant], Any] | None = None,
        actions: Collection[str] | None = None,
        serializers: Mapping[str, type | None] | None = None,
        query: Mapping[str, str] | None = None,
        **options: Unpack[AdapterOptions],
    ) -> None:
        """Tools that run a DRF viewset's actions as the user whom `user` returns.

        `delete` and the viewset's extra actions become tools only when `actions` names them.
        """
        with defining(self.domain, viewset, options):
            adapter = ViewsetTools(
                domain=self.domain,
                viewset=viewset,
                serializers=serializers or {},
                query=query or {},
                prepare=acting_as(user, without_actor),
                options=options,
            )
            self.add(*adapter.tools(actions))

    def _decorator(
        self, access: Access, options: ToolOptions, finish: Callable[[Tool], Tool]
    ) -> Callable[[Function], Function]:
        def register(function: Function) -> Function:
            settings: dict[str, Any] = {**options}
            name = f"{self.domain}.{settings.pop('name', function.__name__)}"
            self.add(finish(tool_from_function(function, name, access, **settings)))
            return function

        return register


def _with_write_result(tool: Tool) -> Tool:
    fields = (tool.output_schema or {}).get("properties")
    if fields and not fields.keys() >= WriteResult.model_fields.keys():
        raise DefinitionError(f"{tool.name}: " + _("a write's result must extend WriteResult."))
    return tool
