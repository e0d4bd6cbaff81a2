"""Holds a vendor's forms, formsets and inlines to one tenant."""

from functools import cached_property
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Q
from django.utils.translation import gettext as _

from relayport.console.access import staff_access
from relayport.console.base.model_admin import PlainWidgets, guard_form
from relayport.console.vendor_models.history import log_row, values_of
from relayport.console.vendor_models.ownership import owner_of, visible
from relayport.console.vendor_models.widgets import console_widget


def lock(rows: Any) -> None:
    """By key, since the rows' own query may have joins or groups that cannot be locked."""
    found = rows.model._base_manager.filter(pk__in=rows.values("pk")).order_by("pk")
    list(found.select_for_update(no_key=True).values_list("pk"))


class TenantForm(forms.ModelForm):
    request: Any
    # That of the page. In a list of all tenants, each row has its own.
    tenant: Any
    edits: Any
    # A row of a formset that was deleted after the page was opened.
    is_gone = False

    def limit_to_tenant(self) -> None:
        row = self.instance
        self.owner, self.is_new = owner_of(type(row)), row._state.adding
        self.stored_pk = None if self.is_new else row.pk
        self.before = values_of(row) if self.is_bound and not self.is_new else None
        if self.owner and not self.is_new:
            self.tenant = self.tenant or self.owner.tenant_of(row)
        if self.owner and self.tenant and (own := self.owner.own_field):
            if self.is_new:
                setattr(row, own.attname, self.owner.key_for(self.tenant))
            if own.name in self.fields:
                self.initial[own.name] = getattr(row, own.attname)
                self.fields[own.name].disabled = True
        for name, field in self.fields.items():
            if isinstance(field, forms.ModelChoiceField) and field.queryset is not None:
                self._limit_choices(name, field)

    def _limit_choices(self, name: str, field: Any) -> None:
        rows = visible(field.queryset, staff_access(self.request), self.tenant)
        owner = owner_of(rows.model)
        if not self.is_new and (held := field.prepare_value(self.initial.get(name))):
            # What the row points to stays a choice, unless that is known to be another's.
            key = field.to_field_name or "pk"
            kept = Q((f"{key}__in", held if isinstance(held, list) else [held]))
            kept &= Q((f"{owner.path}__isnull", True)) if owner else Q()
            rows = field.queryset.filter(Q(pk__in=rows.values("pk")) | kept)
        field.widget = console_widget(field.widget, self.tenant.slug if self.tenant else "")
        field.widget.is_required = field.required
        field.queryset = rows

    @cached_property
    def changed_data(self) -> list[str]:
        if self.is_gone:
            return []
        changed = super().changed_data
        if self.is_new:
            return changed
        return [name for name in self.fields if name in self.edits.touched] + [
            name for name in changed if name == forms.formsets.DELETION_FIELD_NAME
        ]

    def _clean_fields(self) -> None:
        """A browser drops a time's seconds and never has a password. Keep those as stored."""
        super()._clean_fields()  # type: ignore[misc]
        for field in () if self.is_new else self.instance._meta.concrete_fields:
            is_untouched = field.name in self.cleaned_data and field.name not in self.edits.touched
            if is_untouched and not field.is_relation:
                self.cleaned_data[field.name] = field.value_from_object(self.instance)

    def _get_validation_exclusions(self) -> set[str]:
        """Django skips a unique constraint that has a field which the form lacks."""
        excluded = super()._get_validation_exclusions()  # type: ignore[misc]
        own = self.owner and self.owner.own_field
        return excluded - {own.name} if own and own.name not in self.fields else excluded

    def _post_clean(self) -> None:
        super()._post_clean()  # type: ignore[misc]
        if self.errors or not self.owner or not (self.tenant or self.is_new):
            return
        if self.prefix and self.is_new and not self.owner.own_field:
            return  # It belongs through the record whose inline it is.
        key = self.owner.key_of(self.instance)
        if key is None or (self.tenant and key != self.owner.key_for(self.tenant)):
            self.add_error(None, _("This record would not belong to this tenant."))

    def log(self, sensitive: Any) -> None:
        """Compares with the database, so that what `save_model` adds is logged too."""
        model = type(self.instance)
        stored = model._base_manager.filter(pk=self.stored_pk or self.instance.pk).first()
        typed = [n for n, f in self.fields.items() if isinstance(f.widget, forms.PasswordInput)]
        after = stored and values_of(stored)
        log_row(self.request, model, self.tenant, self.before, after, [*sensitive, *typed])


def tenant_form(form_class: Any, request: Any, tenant: Any) -> Any:
    class Limited(form_class, TenantForm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            self.request, self.tenant = request, tenant
            super().__init__(*arguments, **options)
            self.limit_to_tenant()

    return guard_form(Limited, request)


def tenant_formset(formset_class: Any, request: Any, tenant: Any) -> Any:
    class Limited(formset_class):
        form = tenant_form(formset_class.form, request, tenant)

        def add_fields(self, form: Any, index: int | None) -> None:
            super().add_fields(form, index)
            was_stored = index is not None and index < self.initial_form_count()
            if self.is_bound and was_stored and form.is_new:
                form.is_gone = form.empty_permitted = True
                if not hasattr(request, "relayport_row_is_gone"):
                    request.relayport_row_is_gone = True
                    text = _("A row was deleted after you opened the page, and stays deleted.")
                    messages.warning(request, text)

    return Limited


class TenantInline(PlainWidgets, admin.options.InlineModelAdmin):
    """Goes behind a vendor's inline class, whose own methods therefore come first."""

    parent_admin: Any

    def has_view_permission(self, request: Any, obj: Any = None) -> bool:
        return True

    def has_change_permission(self, request: Any, obj: Any = None) -> bool:
        if obj is None:
            return self.parent_admin.has_add_permission(request)
        return self.parent_admin.has_change_permission(request, obj)

    has_add_permission = has_delete_permission = has_change_permission
