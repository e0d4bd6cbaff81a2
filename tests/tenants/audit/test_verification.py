import copy
import io
import json
import os
from datetime import timedelta

import pytest
from django.core.management import CommandError
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from relayport_tenants.audit import canonical, keys, stored
from relayport_tenants.audit.erasure import erase_details
from relayport_tenants.audit.verification import Fault, verify_export
from tests.tenants.audit.logbook import (
    AUDITOR,
    SARI,
    as_text,
    exported,
    log_call,
    log_write,
    new_tenant,
    run,
    verify,
)

pytestmark = pytest.mark.django_db


@pytest.fixture
def acme():
    tenant = new_tenant()
    for number in range(1, 6):
        log_write(tenant, f"apr_{number}")
    log_call(tenant, SARI)
    return tenant


@pytest.fixture
def records(acme):
    """A header, entries 1 to 7 at those indexes, and a checkpoint."""
    return exported(acme)


def fault_of(records, **options):
    with pytest.raises(Fault) as caught:
        verify(records, **options)
    return caught.value


def test_an_export_holds_what_was_just_written_and_its_own_entry(records):
    assert [record["type"] for record in records] == ["header", *["entry"] * 7, "checkpoint"]
    assert (records[1]["actor_id"], records[1]["approval_id"]) == ("u_lin", "apr_1")
    assert (records[7]["tool"], records[7]["actor_id"]) == ("audit.export", AUDITOR.actor_id)
    assert verify(records).entries == 7


def test_every_field_of_every_line_is_covered(acme):
    erase_details(AUDITOR, acme.pk, SARI["id"])
    records = exported(acme)
    for index, record in enumerate(records):
        for field, value in record.items():
            other = value + 1 if isinstance(value, int) else f"{value}0"
            for wrong in (other, None, "", True, 1.0, [value]):
                if wrong is value or wrong == value == "":
                    continue
                edited = copy.deepcopy(records)
                edited[index][field] = wrong
                fault = fault_of(edited)
                if record["type"] == "entry":
                    assert fault.sequence == index, (field, wrong)


@pytest.mark.parametrize(
    ("tamper", "first_bad"),
    [
        (lambda r: r[:3] + r[4:], 3),
        (lambda r: r[:1] + r[2:], 1),
        (lambda r: [*r[:2], r[3], r[2], *r[4:]], 2),
        (lambda r: r[:4] + r[3:], 4),
        (lambda r: r[:5], 5),
        (lambda r: r[:-1], 8),
        (lambda r: r[:6] + r[-1:], 6),
        (lambda r: [*r[:2], r[2] | {"note": "approved"}, *r[3:]], 2),
        (lambda r: [r[0] | {"after_sequence": 2, "after_hash": r[2]["hash"]}, *r[3:]], 2),
        (lambda r: r + r[3:4], None),
        (lambda r: r[1:], None),
        (lambda r: [], None),
    ],
)
def test_dropping_reordering_and_cutting_name_the_first_bad_entry(records, tamper, first_bad):
    assert fault_of(tamper(records)).sequence == first_bad


def test_hashing_again_after_an_edit_fails_at_the_checkpoint(records):
    records[2]["outcome"] = "forbidden"
    for index in range(2, 8):
        records[index]["hash"] = canonical.entry_hash(records[index - 1]["hash"], records[index])
    assert "rewritten" in str(fault_of(records))
    records[-1]["hash"] = records[7]["hash"]
    assert "signature is wrong" in str(fault_of(records))


def test_a_field_given_twice_is_refused(records):
    text = as_text(records).replace(
        '"approval_id": "apr_3"', '"approval_id": "x", "approval_id": "apr_3"'
    )
    with pytest.raises(Fault, match=r"Entry 3: .*line 4"):
        verify_export(io.StringIO(text), keys.trusted_keys())


def test_another_key_or_another_tenants_checkpoint_is_refused(records, settings):
    assert "belong together" in str(fault_of(records[:-1] + exported(new_tenant("globex"))[-1:]))
    settings.RELAYPORT_AUDIT_KEY = keys.new_seed()
    assert "trusted public keys" in str(fault_of(records))


def test_an_export_must_continue_an_earlier_one(acme, records):
    later = exported(acme)
    assert verify(later, earlier=records[-1]).entries == 8
    assert fault_of(records, earlier=later[-1]).sequence == 8
    assert fault_of(later, earlier=records[-1] | {"hash": "0" * 64}).sequence == 7
    assert "another chain" in str(fault_of(exported(None), earlier=later[-1]))


def test_a_backdated_entry_is_reported(acme):
    log_call(acme, at=timezone.now() - timedelta(days=3))
    assert verify(exported(acme)).sealed_late == 1


def test_large_entries_are_read_in_smaller_batches(acme, monkeypatch):
    monkeypatch.setattr(stored, "BATCH_BYTES", 100)
    assert verify(exported(acme)).entries == 7


def test_any_text_survives_sealing_and_export():
    tenant = new_tenant()
    texts = st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"]))

    @given(texts)
    def write(text):
        log_write(tenant, text, tool=text, record_id=text, arguments_json=json.dumps(text) + text)

    write()
    log_call(tenant, tool=os.urandom(9000).hex(), actor_id=os.urandom(9000).hex())
    assert verify(exported(tenant)).entries > 40


def test_changing_any_one_character_is_caught(records):
    text = "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records)

    @given(st.integers(0, len(text) - 1), st.sampled_from('0aZ"{,\\é'))
    def change(index, character):
        if text[index] != character:
            edited = io.StringIO(text[:index] + character + text[index + 1 :])
            with pytest.raises(Fault):
                verify_export(edited, keys.trusted_keys())

    change()


class TestCommand:
    @pytest.fixture
    def files(self, acme, tmp_path):
        export, key = tmp_path / "acme.jsonl", tmp_path / "key.pem"
        run("export", "--tenant", "acme", "--output", export)
        key.write_text(run("public-key"))
        return export, key

    @pytest.mark.parametrize(
        "resave",
        [
            lambda data: data,
            lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
            lambda data: b"\n" + data.replace(b"\n", b" \n\n"),
            lambda data: data.rstrip(),
        ],
    )
    def test_saving_a_file_again_is_not_tampering(self, files, resave):
        for file in files:
            file.write_bytes(resave(file.read_bytes()))
        assert run("verify", files[0], "--public-key", files[1]).startswith("OK: 7 entries of acme")

    @pytest.mark.parametrize("which", [0, 1])
    def test_utf_16_is_refused_by_name(self, files, which):
        files[which].write_bytes(files[which].read_text().encode("utf-16"))
        with pytest.raises(CommandError, match="UTF-8"):
            run("verify", files[0], "--public-key", files[1])

    def test_mistakes_are_named(self, files, tmp_path):
        with pytest.raises(CommandError, match="no tenant nobody"):
            run("export", "--tenant", "nobody", "--output", tmp_path / "x")
        with pytest.raises(CommandError, match="No such file"):
            run("verify", tmp_path / "absent", "--public-key", files[1])
        with pytest.raises(CommandError, match="no public key"):
            run("verify", files[1], "--public-key", files[0])
