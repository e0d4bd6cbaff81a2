import re
from importlib.resources import files

import pytest


def header(request):
    return f"Console at {request.path}"


def palette(request):
    return {600: "1 2 3"}


@pytest.mark.parametrize(
    ("colors", "css"),
    [
        ({"primary": {"600": "1 2 3"}}, "rgb(1 2 3)"),
        ({"primary": {"600": "1, 2, 3"}}, "rgb(1 2 3)"),
        ({"primary": {"600": "#010203"}}, "#010203"),
        ({"primary": {"600": "oklch(55.8% .288 302)"}}, "oklch(55.8% .288 302)"),
        ({"primary": f"{__name__}.palette"}, "rgb(1 2 3)"),
        (lambda request: {"primary": palette}, "rgb(1 2 3)"),
    ],
)
def test_colours_are_given_in_any_of_unfolds_ways(client, db, settings, colors, css):
    settings.RELAYPORT_THEME = {"COLORS": colors}
    assert f"--color-primary-600: {css};" in client.get("/admin/login/").text


@pytest.mark.parametrize(
    ("given", "shown"),
    [("example.com",) * 2, (header, "Console at /"), (f"{__name__}.header", "Console at /")],
)
def test_the_header_is_text_or_a_function(as_admin, settings, given, shown):
    settings.RELAYPORT_THEME = {"SITE_HEADER": given}
    assert shown in as_admin.get("/admin/").text


def test_every_css_variable_has_a_default():
    folder = files("relayport.console") / "static" / "console"
    css = "".join(each.read_text() for each in folder.iterdir() if each.name.endswith(".css"))
    assert set(re.findall(r"var\((--[\w-]+)\)", css)) <= set(re.findall(r"(--[\w-]+):", css))
