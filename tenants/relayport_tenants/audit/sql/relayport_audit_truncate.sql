-- Django's `flush`, which test runners use, empties every table in one statement. Any other
-- TRUNCATE of the audit log is refused.
CREATE OR REPLACE FUNCTION relayport_audit_truncate() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM relayport_tenants_tenant) OR EXISTS (SELECT FROM relayport_audit_chain)
        OR EXISTS (SELECT FROM relayport_audit_auditentry) THEN
        RAISE EXCEPTION 'The audit log is append-only: it is emptied only with the whole database'
            USING ERRCODE = 'integrity_constraint_violation';
    END IF;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER flush_only AFTER TRUNCATE ON relayport_audit_auditentry
EXECUTE FUNCTION relayport_audit_truncate();

CREATE OR REPLACE TRIGGER flush_only AFTER TRUNCATE ON relayport_audit_chain
EXECUTE FUNCTION relayport_audit_truncate();
