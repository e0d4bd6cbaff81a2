"""Form fields. Tenant pickers suggest as one types, and know only visible tenants."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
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
SLUGS_NAMED_AT_MOST = 10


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


def _parts(text: str) -> tuple[str, ...]:
    """What is between the commas, whatever its case, spacing and width."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return tuple(" ".join(part.split()) for part in SEPARATORS.split(folded) if part.strip())


class _TenantNames:
    """Names are compared here, since Postgres folds case only as far as its locale knows how."""

    def __init__(self, tenants: Iterable[tuple[str, str]]) -> None:
        self.slugs: set[str] = set()
        self.called: dict[tuple[str, ...], set[str]] = defaultdict(set)
        for slug, name in tenants:
            self.slugs.add(slug)
            self.called[slug,].add(slug)
            self.called[_parts(name)].add(slug)
        self.most_parts = max(map(len, self.called), default=0)

    def slugs_in(self, text: str) -> set[str]:
        typed = [part.strip() for part in SEPARATORS.split(text) if part.strip()]
        slugs, missing, start = set(), [], 0
        while start < len(typed):
            # A name may hold commas, so the longest run of parts that is a name comes first.
            for end in range(min(start + self.most_parts, len(typed)), start, -1):
                if slug := self._one_called(", ".join(typed[start:end])):
                    slugs.add(slug)
                    break
            else:
                end, words = start + 1, set(typed[start].lower().split())
                if words <= self.slugs:
                    slugs |= words
                else:
                    missing.append(typed[start])
            start = end
        if missing:
            raise ValidationError(_("There is no tenant %(slug)s.") % {"slug": ", ".join(missing)})
        return slugs

    def _one_called(self, name: str) -> str | None:
        if name in self.slugs:
            return name
        slugs = sorted(self.called.get(_parts(name), ()))
        if len(slugs) > 1:
            shown = slugs[:SLUGS_NAMED_AT_MOST] + ["…"] * (len(slugs) > SLUGS_NAMED_AT_MOST)
            message = _("Several tenants are called %(name)s. Type one of these slugs: %(slugs)s.")
            raise ValidationError(message % {"name": name, "slugs": ", ".join(shown)})
        return slugs[0] if slugs else None


class _Picker(forms.CharField):
    tenants = Tenant.objects.none()

    def widget_attrs(self, widget: forms.Widget) -> dict[str, Any]:
        return {"data-suggest": reverse_lazy(f"{NAMESPACE}:tenant-choices"), "autocomplete": "off"}

    def find(self, text: str) -> list[Tenant]:
        """By slugs or displayed names."""
        words = split_words(text)
        found = list(self.tenants.filter(slug__in=words))
        if len(found) == len(words):
            return found
        names = _TenantNames(self.tenants.values_list("slug", "name"))
        return list(self.tenants.filter(slug__in=names.slugs_in(text)))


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
