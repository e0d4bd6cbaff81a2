"""Erasing a person reaches every copy of their calls that Relayport keeps."""

from django.apps import apps
from django.db import connection

from relayport_events.models import Event
from relayport_tenants.audit.models import AuditEntry
from relayport_tools.jobs.models import Job
from tests.tenants.audit.logbook import LIN, SARI, exported, run, verify

ORDER = {"customer": "Private Buyer", "lines": [{"sku": "TEST-1", "quantity": 1}]}
BULK = {"adjustments": [{"sku": "TEST-1", "delta": 1}], "reason": "Private reason"}


def tables_that_hold(text):
    """Among Relayport's own; the sample ERP's records are the vendor's to erase."""
    names = {model._meta.db_table for model in apps.get_models()}
    found = set()
    with connection.cursor() as cursor:
        for name in names:
            if name.startswith("relayport_") and not name.startswith("relayport_erp"):
                cursor.execute(f"SELECT FROM {name} row WHERE strpos(row::text, %s) > 0", [text])
                found |= {name} if cursor.rowcount else set()
    return found


def test_no_table_keeps_the_person_and_a_replay_still_does_not_run_again(acme):
    order = acme.call("orders.create", ORDER, key="k1", approval="apr_1", actor=LIN)
    acme.call("inventory.bulk_adjust", BULK, key="k2", approval="apr_2", actor=LIN)
    acme.call("orders.get", {"order_no": "Private typo"}, actor=LIN)
    acme.call("orders.create", ORDER | {"customer": "Other Buyer"}, key="k3", actor=SARI)
    assert len(tables_that_hold("Private") | tables_that_hold("u_lin")) == 4
    stock = acme.on_hand()

    assert "3" in run("erase", "--tenant", "acme", "--actor", "u_lin", "--reference", "Request 1")

    for text in ("Private", "u_lin", LIN["name"]):
        assert tables_that_hold(text) == set()
    assert len(tables_that_hold("Other Buyer")) == 3
    assert (Job.objects.get().status, Job.objects.get().arguments) == ("cancelled", "")
    assert Event.objects.get(approval_id="apr_1").erased
    assert verify(exported(acme.tenant)).erased == 3

    replay = acme.call("orders.create", ORDER, key="k1", approval="apr_1")
    assert (replay["id"], acme.on_hand()) == (order["id"], stock)
    assert "erased" in replay["message"]
    assert AuditEntry.objects.filter(outcome="replayed").count() == 1


def test_a_stored_refusal_is_erased_and_stays_a_refusal(acme):
    wrong = {"sku": "Private-SKU", "delta": 1, "reason": "Count"}
    assert acme.call("inventory.adjust", wrong, key="k1", actor=LIN).code == "not_found"
    run("erase", "--tenant", "acme", "--actor", "u_lin")
    assert tables_that_hold("Private") == tables_that_hold("PRIVATE") == set()
    assert acme.call("inventory.adjust", wrong, key="k1").code == "not_found"
