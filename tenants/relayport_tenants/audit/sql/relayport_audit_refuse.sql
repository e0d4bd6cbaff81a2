-- Refuses a change to the audit log. Each trigger gives the reason as its argument.
CREATE OR REPLACE FUNCTION relayport_audit_refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'The audit log is append-only: %', TG_ARGV[0]
        USING ERRCODE = 'integrity_constraint_violation';
END $$;

CREATE OR REPLACE TRIGGER fixed_part BEFORE UPDATE OF
    id, at, tenant_id, tenant_slug, kind, tool, access, transport, outcome, approval_id,
    idempotency_key, record_id, call_id, token_id, token_name, duration_ms, occurrences, removed_json
ON relayport_audit_auditentry FOR EACH STATEMENT
EXECUTE FUNCTION relayport_audit_refuse('an entry cannot be changed');

CREATE OR REPLACE TRIGGER seal_once BEFORE UPDATE OF
    chain_id, sequence, sealed_at, details_hash, hash, reuses_approval
ON relayport_audit_auditentry FOR EACH ROW WHEN (OLD.sequence IS NOT NULL)
EXECUTE FUNCTION relayport_audit_refuse('an entry is sealed once');

CREATE OR REPLACE TRIGGER chains_stay BEFORE DELETE ON relayport_audit_chain FOR EACH ROW
EXECUTE FUNCTION relayport_audit_refuse('a chain cannot be deleted');

CREATE OR REPLACE TRIGGER chains_grow BEFORE UPDATE ON relayport_audit_chain FOR EACH ROW
WHEN (NEW.length < OLD.length)
EXECUTE FUNCTION relayport_audit_refuse('a chain cannot be shortened');
