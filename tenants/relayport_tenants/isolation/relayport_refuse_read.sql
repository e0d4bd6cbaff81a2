-- Called by the policy of an append-only table for every row but the one being inserted.
-- It is STABLE so that the planner calls it too, and a read of an empty table fails as well.
CREATE OR REPLACE FUNCTION relayport_refuse_read(append_only regclass) RETURNS tid
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RAISE insufficient_privilege USING MESSAGE = 'permission denied for table ' || append_only;
END $$;

GRANT EXECUTE ON FUNCTION relayport_refuse_read(regclass) TO PUBLIC;
