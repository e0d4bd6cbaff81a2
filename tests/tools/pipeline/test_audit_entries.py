import pytest

from relayport_tenants.audit.models import AuditEntry


def only_call():
    return AuditEntry.objects.get(kind="call")


def test_a_call_with_no_actor_is_logged_under_the_tokens_name(connector):
    connector.call("probes.query", {"sql": "SELECT pg_sleep(0.02)"})
    entry = only_call()
    assert (entry.actor, entry.token_name, entry.access) == (None, "acme token", "read")
    assert (entry.outcome, entry.result) == ("ok", None)
    assert entry.duration_ms >= 20


def whole_log():
    """Through a list, since a queryset prints only its first 20 rows."""
    text = str(list(AuditEntry.objects.values_list()))
    assert str(only_call().call_id) in text
    return text


def test_sensitive_fields_are_left_out(connector):
    cards = [{"holder": "Sample", "number": "secret-number"}]
    arguments = {"login": "sample", "password": "secret-word", "cards": cards}
    assert connector.call("probes.enrol", arguments)["pin"] == "secret-pin"
    assert only_call().arguments == {"login": "sample", "cards": [{"holder": "Sample"}]}
    assert "secret" not in whole_log()


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("probes.enrol", {"login": "sample", "Password": "secret"}),
        ("probes.enrol", {"password": ["secret"], "cards": {"number": "secret"}}),
        ("probes.enrol", {"cards": ["secret"]}),
        ("probes.enrl", {"password": "secret"}),
    ],
)
def test_a_refused_call_does_not_log_a_misplaced_secret(connector, tool, arguments):
    answer = connector.call(tool, arguments)
    assert (only_call().tool, only_call().outcome) == (tool, answer.code)
    assert "secret" not in whole_log() + answer.message


def test_an_internal_error_names_the_entry_that_records_it(connector):
    answer = connector.call("probes.change", {"fail": "internal_error"})
    assert str(only_call().call_id) in answer.message


def test_a_fault_goes_to_the_projects_own_logging_without_the_token(acme, caplog, capsys):
    answer = acme.call("probes.change", {"fail": "internal_error"})
    reference = answer.message.rstrip(".").split()[-1]
    assert reference in caplog.text
    assert "Traceback" in caplog.text
    assert acme.token not in caplog.text + capsys.readouterr().out
