"""The log on real processes: the sweeper seals it, and an auditor proves it offline."""

import json
from datetime import datetime, timedelta
from uuid import uuid4

from tests.fixtures.calls import MANAGER, demo_connector
from tests.fixtures.deployment import run_relayport
from tests.fixtures.waiting import wait_until


def test_a_write_is_sealed_within_ten_seconds_and_verifies_offline(deployment, tmp_path):
    # The sweeper may still be starting.
    wait_until(lambda: deployment.sql("SELECT 1 FROM relayport_audit_chain"), 120)
    approval, acme = f"apr_{uuid4().hex}", demo_connector(deployment)
    for delta, outcome in ((1, "ok"), (-1, "idempotency_conflict")):
        change = {"sku": "TEST-1", "delta": delta, "reason": "Sample count"}
        answer = acme.call("inventory.adjust", change, approval=approval, actor=MANAGER)
        assert answer.outcome == outcome

    def sealed():
        found = deployment.api("GET", "tenants/acme/audit/", params={"approval_id": approval})
        entries = found.json()["results"]
        return all(entry["sealed_at"] for entry in entries) and entries

    second, first = wait_until(sealed, 60, 0.25)
    for entry in (first, second):
        at, sealed_at = (datetime.fromisoformat(entry[name]) for name in ("at", "sealed_at"))
        assert sealed_at - at < timedelta(seconds=10)
    assert (first["reuses_approval"], second["reuses_approval"]) == (False, True)

    export, key = tmp_path / "acme.jsonl", tmp_path / "relayport.pem"
    deployment.run("audit", "export", "--tenant", "acme", "--output", export)
    key.write_text(deployment.run("audit", "public-key").stdout)

    def verify_with_no_settings():
        return run_relayport("audit", "verify", export, "--public-key", key, cwd=tmp_path)

    proof = verify_with_no_settings()
    assert (proof.returncode, proof.stdout[:3]) == (0, "OK:"), proof.stderr

    records = [json.loads(line) for line in export.read_bytes().splitlines()]
    [ours] = [record for record in records[1:-1] if record["sequence"] == first["sequence"]]
    ours["actor_json"] = ours["actor_json"].replace(MANAGER["name"], "Someone Else")
    export.write_text("".join(json.dumps(record) + "\n" for record in records))
    refusal = verify_with_no_settings()
    assert refusal.returncode == 1
    assert f"Entry {first['sequence']}:" in refusal.stderr
