import gettext
import shutil
from pathlib import Path

import polib
import pytest

from tests.fixtures.deployment import CHECKOUT, run_relayport
from tests.fixtures.programs import program

LOCALES = ("zh_Hans", "zh_Hant", "id")
ROOTS = ("platform", "tenants", "tools", "events", "examples")
CATALOGUES = [
    Path(app, "locale", locale, "LC_MESSAGES/django.po")
    for app in ("tenants/relayport_tenants", "examples/relayport_erp")
    for locale in LOCALES
]


@pytest.fixture(scope="module")
def extracted(tmp_path_factory):
    """A copy of the source, after `makemessages`."""
    program("xgettext")
    copy = tmp_path_factory.mktemp("source")
    for root in ROOTS:
        shutil.copytree(CHECKOUT / root, copy / root, ignore=shutil.ignore_patterns("__pycache__"))
    env = {"PYTHONPATH": ":".join(str(copy / root) for root in ROOTS)}
    done = run_relayport("makemessages", "--all", "--no-obsolete", cwd=copy, env=env)
    assert done.returncode == 0, done.stderr
    return copy


@pytest.mark.parametrize("catalogue", CATALOGUES, ids=str)
def test_every_string_is_translated_and_compiled(extracted, catalogue):
    entries = polib.pofile(extracted / catalogue)
    assert entries and [entry.msgid for entry in entries if not entry.translated()] == []
    with (CHECKOUT / catalogue).with_suffix(".mo").open("rb") as file:
        compiled = gettext.GNUTranslations(file)
    for entry in entries:
        key = f"{entry.msgctxt}\x04{entry.msgid}" if entry.msgctxt else entry.msgid
        if entry.msgid_plural:
            assert compiled.ngettext(key, entry.msgid_plural, 2) == entry.msgstr_plural[0]
        else:
            assert compiled.gettext(key) == entry.msgstr
