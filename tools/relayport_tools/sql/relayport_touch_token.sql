-- Records that a token has just been used.
CREATE OR REPLACE FUNCTION relayport_touch_token(_token_id bigint) RETURNS void LANGUAGE sql AS $$
    -- Whoever holds the lock is writing much the same time, so nobody waits for it.
    UPDATE relayport_tenants_token SET last_used_at = clock_timestamp()
    WHERE id = (
        SELECT id FROM relayport_tenants_token WHERE id = _token_id FOR NO KEY UPDATE SKIP LOCKED
    );
$$;
