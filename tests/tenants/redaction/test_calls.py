"""A secret reaches the caller, and is in no table and no log in plain text."""

import io
import json
import logging
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
import structlog
from cryptography.fernet import Fernet
from django.apps import apps
from django.core.management import call_command

from relayport.console.audit.erasing import erase_person
from relayport.console.links import admin_url
from relayport.console.offboarding.archive import export_tenant_data
from relayport_tenants.audit.changes import record_change
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.audit.sealing import seal_chain
from relayport_tenants.base.redaction.rule import HIDDEN
from relayport_tenants.secrets import ENCRYPTED_PREFIX
from relayport_tools.jobs.models import Job
from relayport_tools.jobs.queue import claim_next
from relayport_tools.jobs.working import work_on
from relayport_tools.models import IdempotencyKey
from tests.fixtures.calls import MANAGER, TESTER, in_thread
from tests.fixtures.waiting import wait_until
from tests.tenants.redaction.vault import ISSUED, MAY_FINISH

# However the secret is escaped, this much of it stays the same.
CORE = "zq81x"
PHRASE = f'{CORE} "it\'s" é/&{CORE}'
OUTCOMES = {
    "": "ok",
    "log": "ok",
    "refuse": "conflict",
    "invalid": "invalid_arguments",
    "parse": "internal_error",
    "crash": "internal_error",
}


@pytest.fixture
def leaks(caplog, capsys):
    """Where the secret can be read: in any table, or by any log handler of the host project."""

    def find():
        places = {
            model._meta.label: str(list(model._base_manager.values_list()))
            for model in apps.get_models()
            if model._meta.managed
        }
        places["log"] = caplog.text + "".join(capsys.readouterr())
        places["records"] = str([vars(record) for record in caplog.records])
        return [place for place, text in places.items() if CORE in text]

    return find


def finished(connector, tool, arguments=None, **context):
    started = connector.call(tool, arguments, **context)
    work_on(claim_next())
    return started["job_id"]


def pages_of(connector, job_id):
    pages = [connector.call("jobs.get", {"job_id": job_id})]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(connector.call("jobs.get", {"job_id": job_id, "cursor": cursor}))
    return [page["result"] for page in pages]


@pytest.mark.parametrize(
    ("tool", "arguments", "secret"),
    [
        ("vault.keep", {"phrase": PHRASE, "note": f"It is {PHRASE}"}, PHRASE),
        ("vault.keep_unmarked", {"stripe_key": PHRASE}, PHRASE),
        ("vault.issue", {}, ISSUED),
    ],
)
def test_a_secret_that_comes_back_reaches_only_the_caller(acme, leaks, tool, arguments, secret):
    for how, outcome in OUTCOMES.items():
        answer = acme.call(tool, arguments | {"how": how}, key=f"k-{how}")
        assert answer.outcome == outcome
        if outcome != "internal_error":
            assert secret in (answer.message or answer["message"])
            again = acme.over("rest").call(tool, arguments | {"how": how}, key=f"k-{how}")
            assert (again.result, again.message) == (answer.result, answer.message)
        assert leaks() == [], how


def test_what_is_logged_is_still_of_use(acme, caplog):
    acme.call("vault.keep", {"phrase": PHRASE, "how": "log"})
    acme.call("vault.keep", {"phrase": PHRASE, "how": "crash"})
    for expected in ("In a thread: [hidden]", "KeyError", "RuntimeError: Broke on", "in misbehave"):
        assert expected in caplog.text
    entry = AuditEntry.objects.get(kind="call", outcome="ok")
    assert (entry.record_id, entry.arguments) == (f"for {HIDDEN}", {"how": "log"})


def test_a_refusal_of_the_arguments_that_quotes_a_secret(acme, leaks):
    answer = acme.call("vault.keep", {"phrase": f"weak {PHRASE}"})
    assert (answer.code, PHRASE in answer.message, leaks()) == ("invalid_arguments", True, [])


def test_a_result_that_is_cut_short_and_so_loses_its_marked_field(acme, leaks):
    answer = acme.call("vault.issue", {"how": "overflow"}, key="k")
    assert (answer["truncated"], ISSUED in answer["message"], leaks()) == (True, True, [])


def test_a_short_marked_value_that_comes_back_under_its_own_name(acme):
    assert acme.call("vault.keep", {"phrase": "737"})["phrase"] == "737"
    assert "737" not in AuditEntry.objects.get(kind="call").result_json


def test_a_write_to_another_system(acme, leaks):
    for how in ("", "refuse", "crash"):
        acme.call("vault.send", {"phrase": PHRASE, "note": PHRASE, "how": how}, key=f"k-{how}")
    assert IdempotencyKey.objects.get(status="unknown").pending_entry
    assert leaks() == []
    replay = acme.call("vault.send", {"phrase": PHRASE, "note": PHRASE, "how": ""}, key="k-")
    assert replay["copies"] == [PHRASE]


def test_a_job(acme, leaks):
    for how, outcome in OUTCOMES.items():
        job_id = finished(acme, "vault.keep_later", {"phrase": PHRASE, "how": how}, key=f"k-{how}")
        job = acme.call("jobs.get", {"job_id": job_id}).result
        if outcome == "ok":
            assert job["result"]["copies"] == [PHRASE]
        else:
            assert job["error"]["code"] == outcome
            assert (PHRASE in job["error"]["message"]) == (outcome != "internal_error")
        acme.call("vault.keep_later", {"phrase": PHRASE, "how": how}, key=f"k-{how}")
        Job.objects.filter(status="queued").delete()
        assert leaks() == [], how


@pytest.mark.django_db(transaction=True)
def test_a_jobs_progress_message(acme):
    acme.call("vault.linger", {"phrase": PHRASE})
    with ThreadPoolExecutor(1) as pool:
        work = in_thread(pool, lambda: work_on(claim_next()))
        try:
            wait_until(lambda: Job.objects.get().progress_message or work.done(), timeout=60)
        finally:
            MAY_FINISH.set()
    work.result()
    job = Job.objects.get()
    assert (job.error, job.progress_message) == (None, f"Issued {HIDDEN} for {HIDDEN}")


def test_staff_are_not_shown_a_jobs_error_that_holds_a_secret(acme, api, as_admin):
    job_id = finished(acme, "vault.keep_later", {"phrase": PHRASE, "how": "refuse"})
    entry = AuditEntry.objects.get(kind="job")
    for response in (
        api.get(f"tenants/acme/jobs/{job_id}/"),
        as_admin.get(admin_url(Job)),
        as_admin.get(admin_url(Job.objects.get(job_id=job_id))),
        as_admin.get(admin_url(entry)),
    ):
        shown = response.content.decode()
        assert ("This message holds a secret" in shown, CORE in shown) == (True, False)


def test_a_jobs_page_hides_the_secrets_in_its_arguments_and_result(acme, as_admin):
    for tool, arguments in (("vault.keep_later", {"phrase": PHRASE}), ("vault.report", {})):
        job = Job.objects.get(job_id=finished(acme, tool, arguments))
        shown = as_admin.get(admin_url(job)).text
        assert job.status == "succeeded" and CORE not in shown and ISSUED not in shown
        assert (HIDDEN if arguments else "only the caller can read it") in shown


def test_a_jobs_result_that_is_cut_into_text(acme, leaks):
    pages = pages_of(acme, finished(acme, "vault.report"))
    assert json.loads("".join(page["json_part"] for page in pages))["first"]["voucher"] == ISSUED
    assert leaks() == []


def test_a_short_code_leaves_the_rest_of_the_entry_alone(acme):
    assert (
        acme.call("vault.pay", {"cvc": 123, "quantity": 123, "order_id": "SO-123"})["echo"] == 123
    )
    entry = AuditEntry.objects.get(kind="call")
    assert entry.arguments == {"cvc": HIDDEN, "quantity": 123, "order_id": "SO-123"}
    assert (entry.record_id, entry.result["quantity"]) == ("SO-123", 123)
    assert (entry.result["message"], entry.result["echo"]) == (f"Code {HIDDEN} is right.", HIDDEN)


def test_an_answer_with_no_secret_is_stored_in_plain_text(acme):
    answer = acme.call("vault.keep_unmarked", {"stripe_key": ""}, key="k")
    assert json.loads(IdempotencyKey.objects.get().result_json) == answer.result


def test_a_secret_that_was_stored_in_plain_text_still_replays(acme, leaks):
    answer = acme.call("vault.issue", key="k")
    IdempotencyKey.objects.update(result_json=json.dumps(answer.result))
    assert acme.call("vault.issue", key="k").result == answer.result
    assert leaks() == ["relayport_tools.IdempotencyKey"]


def test_stored_answers_follow_a_rotation_of_the_key(acme, settings, leaks):
    answer = acme.call("vault.issue", key="secret")
    plain = acme.call("vault.keep_unmarked", {"stripe_key": ""}, key="plain")
    done = finished(acme, "vault.keep_later", {"phrase": PHRASE})
    failed = finished(acme, "vault.keep_later", {"phrase": PHRASE, "how": "refuse"})
    assert leaks() == []

    new = Fernet.generate_key().decode()
    settings.RELAYPORT_ENCRYPTION_KEYS = [new, *settings.RELAYPORT_ENCRYPTION_KEYS]
    call_command("keys", "rotate")
    settings.RELAYPORT_ENCRYPTION_KEYS = [new]

    assert acme.call("vault.issue", key="secret").result == answer.result
    assert acme.call("vault.keep_unmarked", {"stripe_key": ""}, key="plain").result == plain.result
    assert pages_of(acme, done)[0]["copies"] == [PHRASE]
    assert PHRASE in acme.call("jobs.get", {"job_id": failed})["error"]["message"]


def test_erasing_a_person_cuts_an_encrypted_answer_down(acme, leaks):
    context = {"key": "k", "actor": MANAGER}
    answer = acme.call("vault.keep", {"phrase": PHRASE}, **context)
    erase_person(TESTER, seal_chain(acme.tenant.pk), MANAGER["id"])
    replay = acme.call("vault.keep", {"phrase": PHRASE}, **context)
    assert (replay["id"], "copies" in replay.result, leaks()) == (answer["id"], False, [])


@pytest.mark.django_db(transaction=True)
def test_a_tenants_export_has_neither_the_secret_nor_its_ciphertext(acme):
    acme.call("vault.keep", {"phrase": PHRASE}, key="k")
    jobs = [
        finished(acme, "vault.keep_later", {"phrase": PHRASE, "how": h}) for h in ("", "refuse")
    ]
    archive = zipfile.ZipFile(io.BytesIO(b"".join(export_tenant_data(TESTER, acme.tenant))))
    text = "".join(archive.read(name).decode() for name in archive.namelist())
    assert all(job_id in text for job_id in jobs)
    assert (CORE in text, ENCRYPTED_PREFIX in text) == (False, False)


def test_a_secret_that_staff_type_into_a_url(db):
    after = {"url": f"https://hooks.example/in?token={CORE}", "secrets": 2}
    logged = record_change(TESTER, "endpoint.create", after=after).arguments["after"]
    assert logged == {"url": f"https://hooks.example/in?token={HIDDEN}", "secrets": 2}


def test_a_host_that_sets_up_structlog_for_itself(acme, capsys, caplog):
    structlog.configure(
        processors=[structlog.processors.format_exc_info, structlog.processors.JSONRenderer()],
        logger_factory=structlog.PrintLoggerFactory(sys.stdout),
    )
    try:
        for how in ("log", "crash"):
            acme.call("vault.keep", {"phrase": PHRASE, "how": how})
    finally:
        structlog.reset_defaults()
    printed = capsys.readouterr().out + caplog.text
    assert ("trying" in printed, "Broke on" in printed, CORE in printed) == (True, True, False)


def test_a_hosts_own_lines_are_left_alone(acme, caplog):
    acme.call("vault.keep", {"phrase": PHRASE})
    logging.getLogger("host").warning("password=%s", PHRASE)
    assert caplog.records[-1].args == (PHRASE,)
