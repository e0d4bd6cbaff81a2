"""Triggers that allow only sealing once, erasing and retention.

They fire by column or by statement, so neither writing nor sealing an entry runs any of them.
"""

from django.db import migrations

GUARD = """
CREATE FUNCTION relayport_audit_refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'The audit log is append-only: %', TG_ARGV[0]
        USING ERRCODE = 'integrity_constraint_violation';
END $$;

CREATE TRIGGER fixed_part BEFORE UPDATE OF
    id, at, tenant_id, tenant_slug, kind, tool, access, transport, outcome, approval_id,
    idempotency_key, record_id, call_id, token_id, token_name, duration_ms, occurrences, removed_json
ON relayport_audit_auditentry FOR EACH STATEMENT
EXECUTE FUNCTION relayport_audit_refuse('an entry cannot be changed');

CREATE TRIGGER seal_once BEFORE UPDATE OF
    chain_id, sequence, sealed_at, details_hash, hash, reuses_approval
ON relayport_audit_auditentry FOR EACH ROW WHEN (OLD.sequence IS NOT NULL)
EXECUTE FUNCTION relayport_audit_refuse('an entry is sealed once');

CREATE FUNCTION relayport_audit_erase() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (
        SELECT FROM relayport_audit_auditentry
        WHERE chain_id = OLD.chain_id AND sequence = NEW.erased_by AND sequence > OLD.sequence
          AND kind = 'erasure'
    ) AND OLD.erased_by IS NULL AND NEW.salt IS NULL
      AND NEW.actor_id || NEW.actor_json || NEW.arguments_json || NEW.result_json = '' THEN
        RETURN NEW;
    END IF;
    RAISE EXCEPTION 'The audit log is append-only: details can only be erased, with an entry that says so'
        USING ERRCODE = 'integrity_constraint_violation';
END $$;

CREATE TRIGGER erase_only BEFORE UPDATE OF
    salt, actor_id, actor_json, arguments_json, result_json, erased_by
ON relayport_audit_auditentry FOR EACH ROW EXECUTE FUNCTION relayport_audit_erase();

CREATE FUNCTION relayport_audit_expire() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (
        SELECT FROM gone LEFT JOIN relayport_audit_chain AS chain ON chain.id = gone.chain_id
        WHERE (gone.sequence <= chain.expired_through) IS NOT TRUE
    ) THEN
        RAISE EXCEPTION 'The audit log is append-only: only retention deletes entries'
            USING ERRCODE = 'integrity_constraint_violation';
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER expire_only AFTER DELETE ON relayport_audit_auditentry
REFERENCING OLD TABLE AS gone FOR EACH STATEMENT EXECUTE FUNCTION relayport_audit_expire();

CREATE TRIGGER chains_stay BEFORE DELETE ON relayport_audit_chain FOR EACH ROW
EXECUTE FUNCTION relayport_audit_refuse('a chain cannot be deleted');

CREATE TRIGGER chains_grow BEFORE UPDATE ON relayport_audit_chain FOR EACH ROW
WHEN (NEW.length < OLD.length)
EXECUTE FUNCTION relayport_audit_refuse('a chain cannot be shortened');

-- Django's `flush`, which test runners use, empties every table in one statement. That may pass.
CREATE FUNCTION relayport_audit_truncate() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM relayport_tenants_tenant) OR EXISTS (SELECT FROM relayport_audit_chain)
        OR EXISTS (SELECT FROM relayport_audit_auditentry) THEN
        RAISE EXCEPTION 'The audit log is append-only: it is emptied only with the whole database'
            USING ERRCODE = 'integrity_constraint_violation';
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER flush_only AFTER TRUNCATE ON relayport_audit_auditentry
EXECUTE FUNCTION relayport_audit_truncate();
CREATE TRIGGER flush_only AFTER TRUNCATE ON relayport_audit_chain
EXECUTE FUNCTION relayport_audit_truncate();

-- Sealing leaves one dead row for each entry, which the search for unsealed entries must step over.
ALTER TABLE relayport_audit_auditentry SET (autovacuum_vacuum_scale_factor = 0.05);
"""

UNGUARD = """
DROP FUNCTION relayport_audit_refuse, relayport_audit_erase, relayport_audit_expire,
    relayport_audit_truncate CASCADE;
"""


class Migration(migrations.Migration):
    dependencies = [("relayport_audit", "0001_initial")]

    operations = [migrations.RunSQL([GUARD], [UNGUARD])]
