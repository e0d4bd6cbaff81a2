"""The two ends of a span of time, as filters in admin and in the API take them."""

from datetime import UTC, datetime, timedelta
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.db.models import Model
from django.utils import timezone
from django.utils.datastructures import MultiValueDict
from django.utils.dateparse import parse_date
from django.utils.html import format_html
from django.utils.http import urlencode
from django.utils.safestring import SafeString
from django.utils.translation import gettext_lazy as _
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from relayport.console.base.fields import MomentField
from relayport.console.links import admin_url

EXAMPLES = _("Give a date such as 2026-12-01, or a time such as 2026-12-01T09:30:00Z.")
YEARS = range(1900, 9000)


class DateTimeWidget(forms.Widget):
    """A date and an optional time, under one name. `datetime-local` refuses a date with no time."""

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        day, time = value, ""
        if isinstance(value, datetime):
            day, time = value.date(), value.time().isoformat()[:8].removesuffix(":00")
        time_attrs = {"aria-label": _("Time"), "step": 1 if time.count(":") == 2 else 60}
        return format_html(
            '<div class="day-and-time">{}{}</div>',
            forms.DateInput({"type": "date"}, "%Y-%m-%d").render(name, day, attrs, renderer),
            forms.TimeInput({"type": "time"}).render(name, time, time_attrs, renderer),
        )

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Any:
        if not isinstance(data, MultiValueDict):
            return data.get(name)
        return " ".join(str(part) for part in data.getlist(name) if part)


class SpanEndField(MomentField):
    """With `closes`, a bare date takes in the whole of that day."""

    widget = DateTimeWidget  # type: ignore[assignment]
    default_error_messages = {"invalid": EXAMPLES}

    def __init__(self, *, closes: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self.closes = closes

    def to_python(self, value: Any) -> datetime | None:
        moment = self._as_given(value)
        if moment and self.closes and _is_bare_date(value):
            return moment + timedelta(days=1)
        return moment

    def _as_given(self, value: Any) -> datetime | None:
        moment: datetime | None = super().to_python(str(value or "").strip())
        if moment and moment.year not in YEARS:
            raise ValidationError(EXAMPLES)
        return moment

    def prepare_value(self, value: Any) -> Any:
        """A link may name a zone, which the browser's controls cannot show."""
        try:
            moment = super().prepare_value(self._as_given(value))
        except ValidationError:
            return value
        return moment.date() if moment and _is_bare_date(value) else moment


def _is_bare_date(value: Any) -> bool:
    """For a value that has been read as a moment."""
    text = str(value).strip()
    return ":" not in text and bool(parse_date(text) or "/" in text)


@extend_schema_field(str)
class SpanEnd(serializers.Field[datetime, str, str, Any]):
    """With no offset, it is in the time zone of the route's tenant."""

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, help_text=EXAMPLES, **options)

    def to_internal_value(self, data: str) -> datetime:
        view = self.context["view"]
        with timezone.override(view.tenant.zone if view.is_of_one_tenant else None):
            return SpanEndField().clean(data)


def _as_filter(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone(UTC):%Y-%m-%dT%H:%MZ}"
    return str(value)


def list_url(model: type[Model], **filters: object) -> str:
    """A model's list with these filters, but for the blank ones."""
    query = {key: _as_filter(value) for key, value in filters.items() if value}
    return admin_url(model) + (f"?{urlencode(query)}" if query else "")
