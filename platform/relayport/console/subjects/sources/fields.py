import re
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _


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
