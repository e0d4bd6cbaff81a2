"""The `ModelAdmin` for a vendor's own models."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.utils import NestedObjects
from django.core import checks
from django.core.exceptions import ValidationError
from django.db import IntegrityError, router, transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseRedirect
from django.utils.text import Truncator, capfirst
from django.utils.translation import gettext as _

from relayport.console.access import Can, staff_access
from relayport.console.base.filters import Filters
from relayport.console.base.form_views import CLASH
from relayport.console.base.model_admin import ConsoleAdmin
from relayport.console.base.stale import report_merge
from relayport.console.site import shown_tenant
from relayport.console.vendor_models.changelist import VendorChangeList, VendorFilters
from relayport.console.vendor_models.forms import TenantInline, lock, tenant_form, tenant_formset
from relayport.console.vendor_models.history import is_secret, log_row, values_of
from relayport.console.vendor_models.ownership import Owner, declared_owner, owner_of
from relayport_tenants.models import Tenant

# An action's rows are held in memory, to log what it changed.
MAX_ACTION_ROWS = 10_000


class TenantModelAdmin(ConsoleAdmin):
    """Write it as any `ModelAdmin`. Staff reach only their tenants' rows; changes are logged."""

    # The path to a row's `Tenant` or external id. None is for rows that all tenants share.
    tenant_field: str | None = "tenant"
    # Kept out of the audit log, besides the fields whose names say that they are secret.
    sensitive_fields: Sequence[str] = ()

    needs_to_add = needs_to_change = needs_to_delete = Can.EDIT_TENANTS
    change_list_template = "console/vendor_models/change_list.html"
    change_form_template = "console/vendor_models/change_form.html"
    delete_confirmation_template = "console/vendor_models/delete.html"
    delete_selected_confirmation_template = delete_confirmation_template

    def __init__(self, model: Any, admin_site: Any) -> None:
        super().__init__(model, admin_site)
        self.is_shared = self.tenant_field is None
        self.filterset_class = VendorFilters if self.tenant_field else Filters
        if self.actions is not None and "delete_selected" not in self.actions:
            self.actions = [*self.actions, "delete_selected"]
        # Around a subclass's method, so that the limit holds even if that never calls ours.
        self.get_queryset = partial(self._limited, self.get_queryset)  # type: ignore[method-assign]

    def check(self, **kwargs: Any) -> list[checks.CheckMessage]:
        problems = super().check(**kwargs)
        if self.tenant_field is not None and not declared_owner(self):
            text = _(
                "tenant_field must be a path along foreign keys to a tenant or an external id."
            )
            problems.append(checks.Error(text, obj=type(self), id="relayport.E031"))
        return problems

    # Who sees and changes what

    @cached_property
    def _owner(self) -> Owner | None:
        return None if self.tenant_field is None else Owner(self.model, self.tenant_field)

    @property
    def is_of_tenants(self) -> bool:
        return self.tenant_field is not None

    def _may(self, request: HttpRequest, capability: Can | None) -> bool:
        reaches = self.is_of_tenants or capability == Can.VIEW or staff_access(request).all_tenants
        return reaches and super()._may(request, capability)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return admin.ModelAdmin.get_queryset(self, request)

    def _limited(self, get_rows: Any, request: HttpRequest) -> QuerySet[Any]:
        rows = get_rows(request)
        rows = rows if rows.ordered else rows.order_by("-pk")
        if not self._owner:
            return rows
        return self._owner.limit(rows, staff_access(request), shown_tenant(request))

    def _tenant_for(self, request: HttpRequest, row: Any) -> Tenant | None:
        if not self._owner:
            return None
        return shown_tenant(request) or (row and self._owner.tenant_of(row))

    def tenant_of(self, record: Any) -> Tenant | None:
        tenant = self._owner.tenant_of(record) if self._owner else None
        return tenant if tenant and tenant.pk else None

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Any:
        row = super().get_object(request, object_id, from_field)
        if request.method == "POST" and transaction.get_connection(row._state.db).in_atomic_block:
            lock(self.model._base_manager.filter(pk=row.pk))
            return super().get_object(request, object_id, from_field)
        return row

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        secret = {f.name for f in self.opts.fields if is_secret(f, self.sensitive_fields)}
        is_open = lookup.partition("__")[0] not in secret
        return is_open and admin.ModelAdmin.lookup_allowed(self, lookup, value, request)

    # The list

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[VendorChangeList]:
        return VendorChangeList

    def get_changelist_formset(self, request: HttpRequest, **kwargs: Any) -> Any:
        formset = super().get_changelist_formset(request, **kwargs)
        return tenant_formset(formset, request, self._tenant_for(request, None))

    def _get_list_editable_queryset(self, request: HttpRequest, prefix: str) -> QuerySet[Any]:
        rows = super()._get_list_editable_queryset(request, prefix)
        lock(rows)
        return rows

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        if request.method != "POST":
            return super().changelist_view(request, extra_context)
        try:
            with transaction.atomic(router.db_for_write(self.model)):
                return super().changelist_view(request, extra_context)
        except (ValidationError, IntegrityError) as refusal:
            for problem in getattr(refusal, "messages", [CLASH]):
                messages.error(request, problem)
            return HttpResponseRedirect(request.get_full_path())

    def _filter_actions_by_permissions(self, request: HttpRequest, actions: Any) -> Any:
        """Django lets every reader run an action that names no permission. Here it is a change."""
        return [
            action
            for action in super()._filter_actions_by_permissions(request, actions)  # type: ignore[misc]
            # Django 5.2 describes an action with a tuple.
            if hasattr(getattr(action, "func", None) or action[0], "allowed_permissions")
            or self.has_change_permission(request)
        ]

    def response_action(self, request: Any, queryset: Any, *args: Any, **options: Any) -> Any:
        chosen = queryset
        if request.POST.get("select_across", "").lower() in ("", "0", "false"):
            chosen = chosen.filter(pk__in=request.POST.getlist("_selected_action"))
        keys = list(chosen.values_list("pk", flat=True)[: MAX_ACTION_ROWS + 1])
        if len(keys) > MAX_ACTION_ROWS:
            text = _("An action takes at most %(count)d rows at a time.")
            raise ValidationError(text % {"count": MAX_ACTION_ROWS})
        many = [field.name for field in self.opts.many_to_many]
        rows = self.model._base_manager.filter(pk__in=keys).prefetch_related(*many)
        lock(rows)
        before = [(row, values_of(row)) for row in rows]
        response = super().response_action(request, queryset, *args, **options)
        if not hasattr(request, "relayport_deletions_logged"):
            after = {row.pk: values_of(row) for row in rows.all()}
            for row, values in before:
                if values != (now := after.get(row.pk)):
                    tenant = self._tenant_for(request, row)
                    log_row(request, self.model, tenant, values, now, self.sensitive_fields)
        return response

    # The form

    def get_form(self, request: Any, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = admin.ModelAdmin.get_form(self, request, obj, change, **kwargs)
        return tenant_form(form, request, self._tenant_for(request, obj))

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return admin.ModelAdmin.get_changeform_initial_data(self, request)

    def get_inline_instances(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        inlines = [
            type(
                each.__name__, (each, TenantInline), {"parent_admin": self, "__module__": __name__}
            )
            for each in self.get_inlines(request, obj)
        ]
        made = [inline(self.model, self.admin_site) for inline in inlines]
        return [inline for inline in made if inline.has_view_or_change_permission(request, obj)]

    def get_formsets_with_inlines(self, request: HttpRequest, obj: Any = None) -> Any:
        for formset, inline in super().get_formsets_with_inlines(request, obj):
            limited = tenant_formset(formset, request, self._tenant_for(request, obj))
            if not inline.has_add_permission(request, obj):
                limited.extra = limited.max_num = 0
            yield limited, inline

    def get_formset_kwargs(self, request: Any, obj: Any, inline: Any, prefix: str) -> Any:
        options = super().get_formset_kwargs(request, obj, inline, prefix)
        if obj._state.adding:
            return options
        if owner := owner_of(inline.model):
            tenant = self._tenant_for(request, obj)
            options["queryset"] = owner.limit(options["queryset"], staff_access(request), tenant)
        if request.method == "POST":
            unbound = inline.get_formset(request, obj)(instance=obj, queryset=options["queryset"])
            lock(unbound.queryset)
        return options

    def save_model(self, request: Any, obj: Any, form: Any, change: bool) -> None:
        obj.save()

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        admin.ModelAdmin.save_related(self, request, form, formsets, change)

    def construct_change_message(
        self, request: Any, form: Any, formsets: Any, add: Any = False
    ) -> Any:
        """Django calls this once all is saved, whichever methods a subclass has replaced."""
        form.log(self.sensitive_fields)
        rows = [row for formset in formsets or () for row in formset.forms]
        for row in rows:
            if row.has_changed():
                row.log(self.sensitive_fields)
        for each in (form, *rows):
            report_merge(request, each, each.edits)
        return []

    # Deleting

    def _collect(self, rows: Any) -> Any:
        collector = NestedObjects(using=router.db_for_write(self.model))
        collector.collect(rows)
        return collector

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Counts by kind, since a name might be that of another tenant's row."""
        collector, access = self._collect(objs), staff_access(request)
        counts, forbidden = {}, set()
        for model, rows in collector.model_objs.items():
            if model._meta.auto_created:
                continue
            name = capfirst(model._meta.verbose_name_plural)
            counts[name] = len(rows)
            other = self.admin_site.model_admins.get(model)  # type: ignore[attr-defined]
            if other and not all(other.has_delete_permission(request, row) for row in rows):
                forbidden.add(name)
            if not access.all_tenants and (owner := owner_of(model)):
                found = model._base_manager.filter(pk__in=[row.pk for row in rows])
                if owner.limit(found, access, None).count() < len(rows):
                    forbidden.add(name)
        protected = Counter(capfirst(row._meta.verbose_name_plural) for row in collector.protected)
        names = Truncator(", ".join(map(str, objs))).chars(500)
        return [names], counts, forbidden, list(protected.items())

    def log_deletions(self, request: Any, queryset: Any) -> Any:
        request.relayport_deletions_logged = True
        for root in queryset:
            tenant = self._tenant_for(request, root)
            for model, rows in self._collect([root]).model_objs.items():
                owner, other = owner_of(model), self.admin_site.model_admins.get(model)  # type: ignore[attr-defined]
                sensitive = [*self.sensitive_fields, *getattr(other, "sensitive_fields", ())]
                for row in () if model._meta.auto_created else rows:
                    of = tenant or (owner.tenant_of(row) if owner else None)
                    log_row(request, model, of, values_of(row), None, sensitive)
