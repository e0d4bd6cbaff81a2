-- Lets an entry's personal details be erased once, if a later entry of its chain records that.
CREATE OR REPLACE FUNCTION relayport_audit_erase() RETURNS trigger LANGUAGE plpgsql AS $$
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

CREATE OR REPLACE TRIGGER erase_only BEFORE UPDATE OF
    salt, actor_id, actor_json, arguments_json, result_json, erased_by
ON relayport_audit_auditentry FOR EACH ROW EXECUTE FUNCTION relayport_audit_erase();
