"""A model's rows, and the buttons that lead to a record's own pages."""

from typing import Any

from django import template
from django.contrib.admin.templatetags.admin_list import items_for_result, result_headers
from django.utils.html import format_html, strip_tags
from django.utils.safestring import mark_safe
from django.utils.text import capfirst

from relayport.console.access import staff_access
from relayport.console.links import admin_url

register = template.Library()


def _buttons(request: Any, model_admin: Any, record: Any, *, in_row: bool) -> list[dict[str, Any]]:
    access = staff_access(request)
    return [
        {
            "label": page.label or page.title,
            "icon": page.icon,
            "url": admin_url(record, name, next=request.get_full_path()),
            "posts": "get" not in page.http_method_names,
            "question": page.question_for(record),
        }
        for name, page in model_admin.record_pages.items()
        if (page.label or page.title)
        and (page.in_rows or not in_row)
        and access.can(page.needs_to_change or page.needs)
        and page.is_offered(record)
    ]


@register.inclusion_tag("console/buttons.html", takes_context=True)
def record_buttons(
    context: template.Context, model_admin: Any, record: Any, size: str = ""
) -> dict[str, Any]:
    return {
        "buttons": _buttons(context["request"], model_admin, record, in_row=False),
        "size": size,
    }


def _cells(cl: Any, record: Any, form: Any) -> list[str]:
    cells: list[str] = list(items_for_result(cl, record, form))
    if form and (errors := form.non_field_errors()):
        cells[-1] = f"{cells[-1][:-5]}{errors}{cells[-1][-5:]}"
    return cells


@register.inclusion_tag("console/rows.html", takes_context=True)
def rows(context: template.Context, cl: Any) -> dict[str, Any]:
    headers = list(result_headers(cl))
    # On a phone the head of the table is hidden, and each cell shows its own label.
    labels = [
        format_html(' data-label="{}"', capfirst(strip_tags(str(h["text"])))) for h in headers
    ]
    records, forms = cl.result_list, {form.instance.pk: form for form in cl.formset or ()}
    if cl.formset and cl.formset.is_bound:
        # The rows that were sent, since the page may hold others by now.
        records = [form.instance for form in cl.formset if not form.instance._state.adding]
    found = [
        (
            [
                mark_safe(cell[:3] + label + cell[3:])
                for label, cell in zip(
                    labels, _cells(cl, record, forms.get(record.pk)), strict=False
                )
            ],
            _buttons(context["request"], cl.model_admin, record, in_row=True),
        )
        for record in records
    ]
    return {
        "headers": headers,
        "rows": found,
        "has_ticks": "action_checkbox" in cl.list_display,
        "has_buttons": any(buttons for _row, buttons in found),
    }
