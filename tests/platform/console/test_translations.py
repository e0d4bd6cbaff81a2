"""Every string of the source is in every catalogue, and the catalogues are compiled."""

import gettext
import shutil
from pathlib import Path

import polib
import pytest
from django.utils import translation

from relayport.console.offboarding.archive import exported_tables
from tests.fixtures.deployment import CHECKOUT, run_relayport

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
    if not shutil.which("xgettext"):
        pytest.skip("gettext is not installed")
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


@pytest.mark.parametrize(
    ("language", "heading"), [("zh-CN", "审计日志"), ("zh-TW", "稽核日誌"), ("id", "Log audit")]
)
def test_the_console_speaks_the_browsers_language(as_auditor, language, heading):
    assert heading in as_auditor.get("/admin/audit/", headers={"Accept-Language": language}).text


@pytest.mark.parametrize("language", ["zh-hans", "zh-hant", "id"])
def test_a_word_with_two_meanings_has_two_translations(language):
    meanings = {
        "Next": ("next step", "next page"),
        "Limit": ("noun", "verb"),
        "Switch": ("noun", "verb"),
    }
    with translation.override(language):
        for word, contexts in meanings.items():
            assert len({translation.pgettext(each, word) for each in contexts} - {word}) == 2


def test_every_table_on_the_offboarding_page_has_a_translated_name(acme):
    models = [table.model._meta for table in exported_tables(acme.tenant)]
    ours = [meta for meta in models if meta.app_label.startswith("relayport")]
    with translation.override("zh-hans"):
        assert ours and [meta.label for meta in ours if meta.verbose_name_plural.isascii()] == []
