-- Lets entries be deleted only up to the point that retention has reached in their chain.
CREATE OR REPLACE FUNCTION relayport_audit_expire() RETURNS trigger LANGUAGE plpgsql AS $$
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

CREATE OR REPLACE TRIGGER expire_only AFTER DELETE ON relayport_audit_auditentry
REFERENCING OLD TABLE AS gone FOR EACH STATEMENT EXECUTE FUNCTION relayport_audit_expire();
