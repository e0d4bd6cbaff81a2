"""The two ends of a span of time, as filters in admin and in the API take them."""

from datetime import UTC, datetime, timedelta
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.dateparse import parse_date
from django.utils.http import urlencode
from django.utils.translation import gettext_lazy as _
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from relayport.console.base.fields import MomentField
from relayport.console.links import page_url

EXAMPLES = _("Give a date such as 2026-12-01, or a time such as 2026-12-01T09:30:00Z.")
YEARS = range(1900, 9000)


class SpanEndField(MomentField):
    """With `closes`, a bare date takes in the whole of that day."""

    default_error_messages = {"invalid": EXAMPLES}

    def __init__(self, *, closes: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self.closes = closes

    def to_python(self, value: Any) -> datetime | None:
        text = str(value or "").strip()
        moment = super().to_python(text)
        if moment and moment.year not in YEARS:
            raise ValidationError(EXAMPLES)
        if moment and self.closes and ":" not in text and (parse_date(text) or "/" in text):
            return moment + timedelta(days=1)
        return moment

    def prepare_value(self, value: Any) -> Any:
        """A link may name a date or a zone, neither of which the browser's control can show."""
        try:
            return super().prepare_value(self.to_python(value))
        except ValidationError:
            return value


class SpanForm(forms.Form):
    since = SpanEndField(label=_("From"))
    until = SpanEndField(label=_("Until"), closes=True)


@extend_schema_field(str)
class SpanEnd(serializers.Field[datetime, str, str, Any]):
    """With no offset, it is in the time zone of the route's tenant."""

    def __init__(self, *, closes: bool = False, **options: Any) -> None:
        super().__init__(required=False, help_text=EXAMPLES, **options)
        self.reader = SpanEndField(closes=closes)

    def to_internal_value(self, data: str) -> datetime:
        view = self.context["view"]
        with timezone.override(view.tenant.zone if view.is_of_one_tenant else None):
            return self.reader.clean(data)


class SpanQuery(serializers.Serializer[Any]):
    since = SpanEnd()
    until = SpanEnd(closes=True)


def _as_filter(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone(UTC):%Y-%m-%dT%H:%MZ}"
    return str(value)


def filtered_url(name: str, *arguments: object, **filters: object) -> str:
    """A list's URL with these filters, but for the blank ones."""
    query = {key: _as_filter(value) for key, value in filters.items() if value}
    return page_url(name, *arguments) + (f"?{urlencode(query)}" if query else "")
