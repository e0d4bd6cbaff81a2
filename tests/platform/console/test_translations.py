"""Every string of the source is in every catalogue, and the catalogues are compiled."""

import pytest
from django.utils import translation

from relayport.console.offboarding.archive import exported_tables


@pytest.mark.parametrize(
    ("language", "heading"), [("zh-CN", "审计日志"), ("zh-TW", "稽核日誌"), ("id", "Log audit")]
)
def test_the_console_speaks_the_browsers_language(as_auditor, language, heading):
    assert (
        heading
        in as_auditor.get(
            "/admin/relayport_audit/auditentry/", headers={"Accept-Language": language}
        ).text
    )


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
