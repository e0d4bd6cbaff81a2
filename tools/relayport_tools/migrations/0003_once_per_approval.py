"""A write is unique on its approval as well as its key, and a job's key follows the job."""

from django.db import migrations, models

from relayport_tenants.base.conf import Setting

KEY_HOURS = max(Setting("RELAYPORT_KEY_RETENTION_HOURS", 72).value, 72)

# The audit log is the only place that held a key's approval.
APPROVALS_OF_KEYS = """
UPDATE relayport_tools_idempotencykey stored SET approval_id = entry.approval_id
FROM relayport_audit_auditentry entry
WHERE entry.call_id = stored.call_id AND entry.tenant_id = stored.tenant_id
    AND entry.kind = 'call' AND entry.approval_id <> '';

UPDATE relayport_tools_idempotencykey SET approval_id = pending_entry ->> 'approval_id'
WHERE pending_entry ->> 'approval_id' <> '';
"""

# A job of unknown outcome had a row of its own, beside the caller's key, which said "queued".
ONE_ROW_FOR_A_JOB = """
CREATE TEMPORARY TABLE relayport_merged AS
SELECT held.id AS held_id, caller.* FROM relayport_tools_idempotencykey held
JOIN relayport_jobs_job job ON job.job_id = held.key AND job.call_id = held.call_id
JOIN relayport_tools_idempotencykey caller ON caller.tenant_id = job.tenant_id
    AND caller.key = job.idempotency_key AND caller.call_id = job.call_id
WHERE held.status = 'unknown';

DELETE FROM relayport_tools_idempotencykey WHERE id IN (SELECT id FROM relayport_merged);
UPDATE relayport_tools_idempotencykey held SET key = caller.key, fingerprint = caller.fingerprint
FROM relayport_merged caller WHERE held.id = caller.held_id;
DROP TABLE relayport_merged;
"""

# Approved writes that came with no key left no row. The log has their arguments as they were
# hashed, unless some were sensitive or erased; a repeat is then refused rather than replayed.
APPROVALS_WITHOUT_KEYS = """
INSERT INTO relayport_tools_idempotencykey (
    tenant_id, key, approval_id, tool, call_id, status, created_at, result_json, fingerprint
)
SELECT tenant_id, 'call-' || call_id, approval_id, tool, call_id, 'done', at, result_json,
    CASE WHEN result_json = '' THEN '' ELSE encode(sha256(convert_to(
        '["call-' || call_id || '","' || tool || '"]' || arguments_json, 'UTF8'
    )), 'hex') END
FROM relayport_audit_auditentry entry
WHERE kind = 'call' AND access = 'write' AND outcome = 'ok' AND approval_id <> ''
    AND idempotency_key = '' AND at > now() - make_interval(hours => %s)
    AND tenant_id IN (SELECT id FROM relayport_tenants_tenant)
    AND NOT EXISTS (
        SELECT FROM relayport_tools_idempotencykey held
        WHERE held.status <> 'done' AND held.call_id = entry.call_id
    )
ON CONFLICT DO NOTHING;
"""

# These keys said "queued" of a job that had ended without a change.
KEYS_OF_FAILED_JOBS = """
UPDATE relayport_tools_idempotencykey stored
SET error_code = job.error_code, result_json = json_build_object(
    'error', json_build_object('code', job.error_code, 'message', job.error_message)
)::text
FROM relayport_jobs_job job
WHERE job.call_id = stored.call_id AND job.status = 'failed' AND stored.status = 'done'
    AND job.error_code IN ('invalid_arguments', 'not_found', 'conflict');

DELETE FROM relayport_tools_idempotencykey stored USING relayport_jobs_job job
WHERE job.call_id = stored.call_id AND job.status = 'failed' AND stored.status = 'done'
    AND stored.error_code = ''
    AND NOT (job.is_external_write AND job.error_code = 'upstream_error');

UPDATE relayport_tools_idempotencykey stored
SET error_code = 'conflict', result_json = json_build_object('error', json_build_object(
    'code', 'conflict', 'message', 'Job ' || job.job_id || ' is cancelled, and changed nothing.'
))::text
FROM relayport_jobs_job job WHERE job.call_id = stored.call_id AND job.status = 'cancelled';
"""

NUMBER_THE_REPEATS = """
UPDATE relayport_tools_idempotencykey stored SET approval_repeat = numbered.earlier
FROM (
    SELECT id, row_number() OVER (PARTITION BY tenant_id, approval_id ORDER BY created_at, id) - 1
        AS earlier
    FROM relayport_tools_idempotencykey WHERE approval_id <> ''
) numbered
WHERE numbered.id = stored.id AND numbered.earlier > 0;
"""


class Migration(migrations.Migration):
    dependencies = [
        ("relayport_tools", "0002_functions"),
        ("relayport_jobs", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="idempotencykey",
            name="approval_id",
            field=models.TextField(db_default="", verbose_name="approval"),
        ),
        migrations.AddField(
            model_name="idempotencykey",
            name="approval_repeat",
            field=models.PositiveIntegerField(db_default=0),
        ),
        migrations.AddField(
            model_name="idempotencykey",
            name="may_resend",
            field=models.BooleanField(db_default=True),
        ),
        migrations.RunSQL(
            [
                APPROVALS_OF_KEYS,
                ONE_ROW_FOR_A_JOB,
                (APPROVALS_WITHOUT_KEYS, [KEY_HOURS]),
                KEYS_OF_FAILED_JOBS,
                NUMBER_THE_REPEATS,
            ],
            migrations.RunSQL.noop,
        ),
        migrations.AddConstraint(
            model_name="idempotencykey",
            constraint=models.UniqueConstraint(
                condition=models.Q(("approval_id", ""), _negated=True),
                fields=("tenant", "approval_id", "approval_repeat"),
                name="relayport_once_per_approval",
            ),
        ),
    ]
