"""The `ModelAdmin` that the console's own models use."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.exceptions import DisallowedModelAdminLookup
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.templatetags.admin_urls import add_preserved_filters
from django.contrib.admin.widgets import RelatedFieldWidgetWrapper
from django.core.exceptions import BadRequest, PermissionDenied, ValidationError
from django.db import IntegrityError, models
from django.db.models import Model, QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from relayport.console.access import Can, staff_access
from relayport.console.base.changelist import FilteredChangeList
from relayport.console.base.columns import tenant_link
from relayport.console.base.fields import MomentField, TenantField, limit_pickers
from relayport.console.base.filters import Filters, TenantRowFilters
from relayport.console.base.form_views import RecordPage, add_refusal
from relayport.console.base.stale import (
    Edits,
    merge_edits,
    report_conflicts,
    report_merge,
    touched_values,
)
from relayport.console.base.views import asked_back_url
from relayport.console.links import admin_url
from relayport.console.site import show_tenant, shown_tenant
from relayport_tenants.models import Tenant


def guard_form(form_class: Any, request: Any) -> Any:
    """The form, with its pickers limited, its stale values merged and any refusal shown."""

    class Guarded(form_class):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options)
            limit_pickers(self, staff_access(request))
            is_new = self.instance._state.adding
            self.edits = merge_edits(self, is_new=is_new) if self.is_bound else Edits()

        def full_clean(self) -> None:
            super().full_clean()
            report_conflicts(self, self.edits)
            if self.is_bound and not self.prefix and hasattr(request, "relayport_refusal"):
                add_refusal(self, request.relayport_refusal)

    return Guarded


class PlainWidgets(admin.options.BaseModelAdmin):
    """The browser's own controls, since Django's need the scripts and styles of its admin."""

    widgets: ClassVar[Any] = {
        models.DateTimeField: {"form_class": MomentField, "widget": MomentField.widget},
        models.DateField: {"widget": forms.DateInput({"type": "date"}, "%Y-%m-%d")},
        models.TimeField: {"widget": forms.TimeInput({"type": "time"}, "%H:%M")},
        models.TextField: {"widget": forms.Textarea({"rows": 3})},
        models.URLField: {"widget": forms.URLInput},
    }

    def __init__(self, *arguments: Any) -> None:
        self.formfield_overrides = PlainWidgets.widgets | self.formfield_overrides  # type: ignore[misc]
        super().__init__(*arguments)

    def formfield_for_dbfield(self, db_field: Any, request: Any, **options: Any) -> Any:
        field = super().formfield_for_dbfield(db_field, request, **options)
        if field and isinstance(field.widget, RelatedFieldWidgetWrapper):
            field.widget = field.widget.widget
        return field


class ConsoleAdmin(PlainWidgets, admin.ModelAdmin):
    """Roles and tenant limits decide who sees what, and use cases do the saving.

    With `?tenant=slug`, a list is that tenant's tab, and an add page makes a record for it.
    """

    needs = Can.VIEW
    # None is nobody, and leaves the route out.
    needs_to_add: Can | None = None
    needs_to_change: Can | None = None
    needs_to_delete: Can | None = None
    # The path from a row to its tenant: "pk" for tenants, None for rows that belong to none.
    tenant_field: str | None = "tenant"
    # Whether any staff may be offered every row. Staff, plans and sources have limits of their own.
    is_shared = False
    filterset_class: type[Filters] = TenantRowFilters
    # What can be done to one record, by the last part of its address and of its route's name.
    record_pages: ClassVar[Mapping[str, type[RecordPage]]] = {}

    title: Any = ""
    lead: Any = ""
    add_label: Any = ""
    empty_message: Any = ""

    change_list_template = "console/change_list.html"
    change_form_template = "console/change_form.html"
    delete_confirmation_template = "console/delete.html"
    list_per_page = 50
    show_facets = admin.ShowFacets.NEVER
    view_on_site = False

    def create(self, request: HttpRequest, values: dict[str, Any]) -> Model | HttpResponse:
        """Call the use case. Return the record, or a page that shows its secret."""
        raise NotImplementedError

    def update(self, request: HttpRequest, record: Any, changes: dict[str, Any]) -> Any:
        """Call the use case with the values that the user touched. It may return a response."""
        raise NotImplementedError

    # Who may do what

    def _may(self, request: HttpRequest, capability: Can | None) -> bool:
        return capability is not None and staff_access(request).can(capability)

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self._may(request, self.needs)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self._may(request, self.needs)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self._may(request, self.needs_to_add)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self._may(request, self.needs_to_change)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self._may(request, self.needs_to_delete)

    def __getattr__(self, name: str) -> Callable[[HttpRequest], bool]:
        """Lets an action say `permissions=[Can.OPERATE]`, for which Django calls a method."""
        for capability in Can:
            if name == f"has_{capability}_permission":
                return lambda request: self._may(request, capability)
        raise AttributeError(name)

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        """Django would filter by any column that the address names, a secret's hash included."""
        return False

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        rows = super().get_queryset(request)
        return staff_access(request).limit(rows, self.tenant_field) if self.tenant_field else rows

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Any:
        staff_access(request).require(self.needs)
        if (record := super().get_object(request, object_id, from_field or None)) is None:
            raise Http404(_("There is no such record."))
        if tenant := self.tenant_of(record):
            show_tenant(request, tenant)
        return record

    def tenant_of(self, record: Any) -> Tenant | None:
        for step in self.tenant_field.split("__") if self.tenant_field else ():
            record = record if step == "pk" else getattr(record, step, None)
        return record if isinstance(record, Tenant) else None

    def _show_asked_tenant(self, request: HttpRequest) -> forms.Form:
        form = forms.Form(request.GET if "tenant" in request.GET else None)
        form.fields["tenant"] = TenantField(label=_("Tenant"))
        if limit_pickers(form, staff_access(request)).is_valid():
            show_tenant(request, form.cleaned_data["tenant"])
        return form

    @property
    def is_of_tenants(self) -> bool:
        return self.tenant_field not in (None, "pk")

    # Routes

    def get_urls(self) -> list[URLPattern]:
        prefix = f"{self.opts.app_label}_{self.opts.model_name}"
        offered = {"changelist": True, "change": True}
        offered |= {"add": bool(self.needs_to_add), "delete": bool(self.needs_to_delete)}
        return [
            *(
                path(
                    f"<path:object_id>/{name}/",
                    self.admin_site.admin_view(page.as_view(model_admin=self)),
                    name=f"{prefix}_{name}",
                )
                for name, page in self.record_pages.items()
            ),
            *(
                route
                for route in super().get_urls()
                if offered.get((route.name or "").removeprefix(f"{prefix}_"))
            ),
        ]

    def back_url(self, request: HttpRequest) -> str:
        """Where the person came from, or else the list, with the filters that it had."""
        tenant = shown_tenant(request) if self.is_of_tenants else None
        if kept := self.get_preserved_filters(request):
            context: Any = {"preserved_filters": kept, "opts": self.opts}
            return add_preserved_filters(context, admin_url(self.model))
        return asked_back_url(request) or admin_url(self.model, tenant=tenant and tenant.slug)

    @property
    def media(self) -> forms.Media:
        return forms.Media()

    # The list

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[FilteredChangeList]:
        return FilteredChangeList

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        try:
            return super().get_changelist_instance(request)
        except IncorrectLookupParameters as error:
            # Django would drop every filter, the tenant included, or blame the database.
            raise DisallowedModelAdminLookup from error

    def get_list_display(self, request: HttpRequest) -> Any:
        columns = super().get_list_display(request)
        return [c for c in columns if c not in ("tenant", tenant_link) or not shown_tenant(request)]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        # Django would show the list again, as if nothing had been asked.
        if (asked := request.POST.get("action")) and asked not in self.get_actions(request):
            raise PermissionDenied
        try:
            self.model._base_manager.filter(pk__in=request.POST.getlist(ACTION_CHECKBOX_NAME))
        except (ValueError, ValidationError) as error:
            raise BadRequest(_("There is no such record.")) from error
        if self.is_of_tenants:
            self._show_asked_tenant(request)
        context = {"title": self.plural_title, "lead": self.lead, **(extra_context or {})}
        return super().changelist_view(request, context)

    @property
    def plural_title(self) -> Any:
        return self.title or capfirst(self.opts.verbose_name_plural)

    # The form

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> Any:
        """The tenant comes first: the form's times and choices depend on it."""
        if self.is_of_tenants and self.has_add_permission(request):
            form = self._show_asked_tenant(request)
            if not form.is_valid():
                context = {"title": self.add_title, "form": form, "back_url": admin_url(self.model)}
                context |= self.admin_site.each_context(request)
                return TemplateResponse(request, "console/choose_tenant.html", context)
        return super().add_view(request, form_url, extra_context)

    @property
    def add_title(self) -> Any:
        return self.add_label or _("Add %(name)s") % {"name": self.opts.verbose_name}

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {}

    def get_form(self, request: Any, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        return guard_form(super().get_form(request, obj, change, **kwargs), request)

    def changeform_view(self, request: Any, *arguments: Any, **options: Any) -> HttpResponse:
        # No page has this button. Django would add a record without asking for its tenant.
        if "_saveasnew" in request.POST:
            raise BadRequest(_("Bad request"))
        try:
            return super().changeform_view(request, *arguments, **options)
        except (ValidationError, IntegrityError) as refusal:
            # Django has rolled the save back. The second pass shows the refusal on the form.
            request.relayport_refusal = refusal
            return super().changeform_view(request, *arguments, **options)

    def render_change_form(self, request: Any, context: Any, *args: Any, **options: Any) -> Any:
        record = context["original"]
        title = self.add_title if record is None else self.record_title(record)
        context |= {"title": title, "model_admin": self, "back_url": self.back_url(request)}
        return super().render_change_form(request, context, *args, **options)

    def record_title(self, record: Any) -> Any:
        return str(record)

    def save_model(self, request: Any, obj: Any, form: Any, change: bool) -> None:
        if change:
            # Cleaning the form has written to `obj`, and a use case logs what was there before.
            stored = self.get_queryset(request).get(pk=obj.pk)
            request.relayport_saved = self.update(request, stored, touched_values(form, form.edits))
        else:
            request.relayport_saved = self.create(request, dict(form.cleaned_data))
        report_merge(request, form, form.edits)

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        """Use cases save relations, and our inlines are for reading."""

    def construct_change_message(self, *arguments: Any, **options: Any) -> list[Any]:
        return []

    def response_add(self, request: Any, obj: Any, post_url_continue: Any = None) -> HttpResponse:
        return self.response_change(request, obj)

    def response_change(self, request: Any, obj: Any) -> HttpResponse:
        if isinstance(saved := getattr(request, "relayport_saved", None), HttpResponse):
            return saved
        messages.success(request, _("%(name)s is saved.") % {"name": self.record_title(obj)})
        return HttpResponseRedirect(self.back_url(request))

    # Deleting. Override `delete_model` to call the use case.

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        return [], {}, set(), []

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> Any:
        try:
            return super().delete_view(request, object_id, extra_context)
        except ValidationError as refusal:
            for problem in refusal.messages:
                messages.error(request, problem)
            return HttpResponseRedirect(request.get_full_path())

    def response_delete(self, request: HttpRequest, obj_display: str, obj_id: Any) -> HttpResponse:
        messages.success(request, _("%(name)s is deleted.") % {"name": obj_display})
        return HttpResponseRedirect(self.back_url(request))

    # Use cases write the audit log. Django's own log would put our records in a host's admin.

    def log_addition(self, *arguments: Any) -> Any:
        pass

    log_change = log_deletions = log_addition  # type: ignore[assignment]


class ReadOnlyInline(admin.TabularInline):
    """Rows of a record, for whoever may see that record."""

    template = "console/inline.html"
    extra = 0

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return True

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission
