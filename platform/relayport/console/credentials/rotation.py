"""How long an old secret keeps working, as admin and the API ask it."""

from datetime import timedelta
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _
from rest_framework import serializers

from relayport.console.api import ApiViewSet
from relayport_tenants.credentials.tokens import DEFAULT_OVERLAP

HOUR = timedelta(hours=1)
MAX_OVERLAP = timedelta(days=90)


class RotationForm(forms.Form):
    overlap = forms.TypedChoiceField(
        label=_("The old one keeps working for"),
        choices=[
            (0, _("No time at all: it has leaked")),
            (1, _("An hour")),
            (24, _("A day")),
            (7 * 24, _("A week")),
        ],
        coerce=lambda hours: int(hours) * HOUR,
        initial=DEFAULT_OVERLAP // HOUR,
        widget=forms.RadioSelect,
    )


class OverlapSerializer(serializers.Serializer[Any]):
    overlap_seconds = serializers.IntegerField(
        min_value=0,
        max_value=int(MAX_OVERLAP.total_seconds()),
        default=int(DEFAULT_OVERLAP.total_seconds()),
        help_text="How long the old secret keeps working.",
    )


def overlap(view: ApiViewSet) -> timedelta:
    return timedelta(seconds=view.body(OverlapSerializer)["overlap_seconds"])
