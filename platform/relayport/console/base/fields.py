"""Form fields. Tenant pickers suggest as one types, and know only visible tenants."""

import re
from typing import Any, TypeVar

from django import forms
from django.core.exceptions import ValidationError
from django.db.models import Model
from django.urls import reverse_lazy
from django.utils.translation import gettext as _

from relayport.console.access import Access
from relayport.console.links import NAMESPACE
from relayport_tenants.models import Tenant

F = TypeVar("F", bound=forms.BaseForm)
SEPARATORS = re.compile(r"[,;，；、\r\n]")


def split_words(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, SEPARATORS.split(text)))))


def field_of(model: type[Model], name: str, **options: Any) -> Any:
    """A model's field for a plain form: a `ModelForm` would change the row before the use case."""
    field: Any = model._meta.get_field(name)
    return field.formfield(**options)


class WordsField(forms.CharField):
    """A list, typed with commas."""

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list | tuple) else value

    def clean(self, value: Any) -> list[str]:
        return split_words(super().clean(value))


class PairsField(forms.CharField):
    """Names and values, one pair on each line, as `Name: value` or `name=value`."""

    widget = forms.Textarea(
        {"rows": 2, "class": "mono", "autocomplete": "off", "spellcheck": "false"}
    )

    def clean(self, value: Any) -> dict[str, str]:
        pairs = {}
        for number, line in enumerate(super().clean(value).splitlines(), 1):
            name, *rest = (part.strip() for part in re.split("[:=：]", line, maxsplit=1))
            if line.strip() and not (name and rest and name not in pairs):
                raise ValidationError(
                    _("Line %(number)d needs a name of its own, a colon and a value.")
                    % {"number": number}
                )
            if rest:
                pairs[name] = rest[0]
        return pairs


class MomentField(forms.DateTimeField):
    widget = forms.DateTimeInput({"type": "datetime-local"}, "%Y-%m-%dT%H:%M")


class _Picker(forms.CharField):
    tenants = Tenant.objects.none()

    def widget_attrs(self, widget: forms.Widget) -> dict[str, Any]:
        return {"data-suggest": reverse_lazy(f"{NAMESPACE}:tenant-choices"), "autocomplete": "off"}

    def find(self, text: str) -> list[Tenant]:
        slugs = [slug for word in split_words(text.lower()) for slug in word.split()]
        found = list(self.tenants.filter(slug__in=slugs))
        if missing := sorted(set(slugs) - {tenant.slug for tenant in found}):
            raise ValidationError(_("There is no tenant %(slug)s.") % {"slug": ", ".join(missing)})
        return found


class TenantField(_Picker):
    """Cleans to a tenant, or None."""

    def clean(self, value: Any) -> Tenant | None:
        found = self.find(super().clean(value))
        if len(found) > 1:
            raise ValidationError(_("Name one tenant."))
        return found[0] if found else None


class TenantsField(_Picker):
    """Cleans to a list of tenants."""

    def widget_attrs(self, widget: forms.Widget) -> dict[str, Any]:
        return {**super().widget_attrs(widget), "data-many": True}

    def prepare_value(self, value: Any) -> Any:
        return value if isinstance(value, str) else ", ".join(map(str, value or ()))

    def clean(self, value: Any) -> list[Tenant]:
        return self.find(super().clean(value))


def limit_pickers(form: F, access: Access) -> F:
    for field in form.fields.values():
        if isinstance(field, _Picker):
            field.tenants = access.tenants
    return form
