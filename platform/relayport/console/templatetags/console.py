from datetime import datetime, timedelta
from functools import cache
from typing import Any

from django import template
from django.apps import apps
from django.utils import timezone
from django.utils.html import format_html
from django.utils.http import urlencode
from django.utils.timesince import timesince, timeuntil
from django.utils.translation import get_language
from django.utils.translation import gettext as _
from heroicons.templatetags.heroicons import heroicon_outline

from relayport.console import links, theme
from relayport.console.base.stale import opened_input
from relayport.console.links import page_url
from relayport_tenants.base.encoding import decode, encode
from relayport_tenants.models import DJANGO_LANGUAGES
from relayport_tools.authoring.definitions import Text, in_language

register = template.Library()

TONES = {
    "good": "ok approved active succeeded delivered done live pass sealed healthy",
    "info": "replayed running queued pending held waiting",
    "bad": "failed dead internal_error upstream_error timeout fail broken halted off undelivered",
    "plain": "revoked expired rejected withdrawn cancelled skip untried erased discarded",
}
TONE_OF = {word: tone for tone, words in TONES.items() for word in words.split()}


@register.simple_tag
@cache
def icon(name: str) -> str:
    """One of Heroicons' outline icons."""
    return heroicon_outline(name, size=18, aria_hidden="true", **{"class": "icon"})


@register.simple_tag
def badge(text: object, tone: str = "plain") -> str:
    """Tones are good, info, warn, bad and plain."""
    return format_html('<span class="badge {}">{}</span>', tone, text)


@register.filter
def tone(status: str) -> str:
    return TONE_OF.get(status, "warn")


@register.filter
def moment(at: datetime | None) -> str:
    if not at:
        return "—"
    local = timezone.localtime(at)
    return _time(local, f"{local:%Y-%m-%d %H:%M:%S} {zone_label(local)}")


def zone_label(at: datetime) -> str:
    """Such as UTC+8 or UTC+5:30. An abbreviation would not do: CST names three zones."""
    sign, hours, minutes = (offset := f"{at:%z}")[0], int(offset[1:3]), offset[3:5]
    if not hours and minutes == "00":
        return "UTC"
    return f"UTC{sign}{hours}" + ("" if minutes == "00" else f":{minutes}")


@register.filter
def ago(at: datetime | None) -> str:
    if not at:
        return "—"
    elapsed = timezone.now() - at
    if abs(elapsed) < timedelta(minutes=1):
        text = _("just now")
    elif elapsed > timedelta(0):
        text = _("%(time)s ago") % {"time": timesince(at, depth=1)}
    else:
        text = _("in %(time)s") % {"time": timeuntil(at, depth=1)}
    return _time(timezone.localtime(at), text)


def _time(at: datetime, text: str) -> str:
    exact = at.isoformat(" ", "seconds")
    return format_html('<time datetime="{0}" title="{0}">{1}</time>', exact, text)


@register.filter
def in_my_language(text: Text) -> str:
    tags = {language: tag for tag, language in DJANGO_LANGUAGES.items()}
    return in_language(text, tags.get(get_language() or "", "en"))


@register.filter
def pretty_json(value: Any) -> str:
    """Takes a value, or JSON text."""
    try:
        parsed = decode(value) if isinstance(value, str) else value
        return encode(parsed, indent=True).decode()
    except (ValueError, TypeError):
        return str(value)


@register.simple_tag
def admin_url(of: Any, view: str = "", **query: object) -> str:
    """Takes a record, a model, or a model's label."""
    return links.admin_url(apps.get_model(of) if isinstance(of, str) else of, view, **query)


@register.simple_tag
def opened(form: Any) -> str:
    """Every form that edits something needs this, to tell stale values from touched ones."""
    return opened_input(form)


@register.simple_tag(takes_context=True)
def url_and_back(context: template.Context, name: str, *arguments: object) -> str:
    """The URL of a page that will return to this one, filters and all."""
    return f"{page_url(name, *arguments)}?{urlencode({'next': context['request'].get_full_path()})}"


@register.inclusion_tag("console/post_button.html", takes_context=True)
def post_button(
    context: template.Context, label: str, name: str, *arguments: object, **options: str
) -> dict[str, Any]:
    """Options are `style`, `symbol` and `confirm`."""
    return {"label": label, "action": url_and_back(context, name, *arguments), **options}


@register.inclusion_tag("console/copyable.html")
def copyable(text: str, label: str = "") -> dict[str, str]:
    return {"text": text, "label": label}


@register.inclusion_tag("console/theme.html", takes_context=True)
def theme_colors(context: template.Context) -> dict[str, Any]:
    return {"colors": theme.colors(context.get("request"))}
