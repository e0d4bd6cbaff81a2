from collections.abc import Iterable
from typing import Any

from django import forms
from django.http import HttpRequest
from django.urls import URLPattern
from django.utils.html import format_html, format_html_join

from relayport.console.base.model_admin import ConsoleAdmin
from relayport.console.sources.views import not_atomic


def mono(text: object) -> str:
    return format_html('<span class="mono">{}</span>', text)


def joined(parts: Iterable[object]) -> str:
    return format_html_join(" ", "{}", ((part,) for part in parts if part))


class UpstreamAdmin(ConsoleAdmin):
    """What the admins of sources, their tools and connections share."""

    delete_lead: Any = ""

    def get_urls(self) -> list[URLPattern]:
        return not_atomic(super().get_urls())

    def get_form(self, request: Any, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        if not self.has_change_permission(request):
            kwargs["form"] = forms.ModelForm  # Those who only read are shown other fields.
        return super().get_form(request, obj, change, **kwargs)

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> Any:
        return super().delete_view(request, object_id, {"lead": self.delete_lead})
