from typing import Any

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext as _

from relayport.console.base.form_views import BulkPage

MAX_ROWS = 1000
REFUSALS_SHOWN = 5


class EachRowPage(BulkPage):
    """Calls a use case for each ticked row. One that refuses does not hold up the rest."""

    is_atomic = False

    def act(self, row: Any, **values: Any) -> object:
        raise NotImplementedError

    @property
    def submit_label(self) -> Any:
        return self.title

    def save(self, form: Any) -> HttpResponse:
        rows = list(self.rows[: MAX_ROWS + 1])
        if len(rows) > MAX_ROWS:
            raise ValidationError(_("Choose at most %(limit)d rows.") % {"limit": MAX_ROWS})
        refusals = []
        for row in rows:
            try:
                self.act(row, **form.cleaned_data)
            except ValidationError as refusal:
                refusals.append(f"{row}: {' '.join(refusal.messages)}")
        counts = {"done": len(rows) - len(refusals), "all": len(rows)}
        level = messages.WARNING if refusals else messages.SUCCESS
        messages.add_message(self.request, level, _("Done for %(done)d of %(all)d.") % counts)
        for said in refusals[:REFUSALS_SHOWN]:
            messages.error(self.request, said)
        return HttpResponseRedirect(self.back_url)
