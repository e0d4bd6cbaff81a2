-- Stores events, with a delivery for each endpoint that wants them, and returns the endpoints to
-- wake. One with a backlog is awake already, and a message for each event of a burst would stand in
-- the queue ahead of other tenants.
CREATE OR REPLACE FUNCTION relayport_store_events(tenant_id bigint, call_id uuid, approval_id text, events jsonb)
RETURNS bigint[] LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
DECLARE
    backlog CONSTANT integer := 2;
    to_wake bigint[];
    stored_count integer;
    taken_id text;
BEGIN
    IF events IS NULL OR events = '[]' THEN
        RETURN '{}';
    END IF;
    WITH stored AS (
        INSERT INTO relayport_events_event (tenant_id, call_id, approval_id, public_id, type, data_json)
        SELECT $1, $2, coalesce($3, ''), given.id, given.type, given.data
        FROM jsonb_to_recordset($4) AS given (id text, type text, data text)
        ON CONFLICT (tenant_id, public_id) DO NOTHING
        RETURNING id, type
    ), queued AS (
        INSERT INTO relayport_events_delivery (event_id, endpoint_id, status)
        SELECT stored.id, endpoint.id, CASE WHEN endpoint.enabled THEN 'pending' ELSE 'held' END
        FROM stored
        JOIN relayport_events_endpoint endpoint
            ON endpoint.tenant_id = $1 AND relayport_wants_event(endpoint.event_types, stored.type)
        ORDER BY stored.id
        RETURNING endpoint_id, status
    )
    SELECT array_agg(DISTINCT endpoint_id), (SELECT count(*) FROM stored)
    INTO to_wake, stored_count FROM queued WHERE status = 'pending';
    IF stored_count < jsonb_array_length($4) THEN
        -- A statement of its own, so that it sees the event that the insert waited for.
        SELECT given.id INTO taken_id
        FROM jsonb_to_recordset($4) AS given (id text, type text, data text)
        WHERE NOT EXISTS (
            SELECT FROM relayport_events_event event
            WHERE event.tenant_id = $1 AND event.public_id = given.id COLLATE "C"
                AND event.type = given.type AND NOT event.erased
                -- As jsonb, the order of keys and the spelling of numbers do not count.
                AND CASE WHEN event.data_json = given.data THEN true
                    ELSE event.data_json::jsonb = given.data::jsonb END
        )
        LIMIT 1;
        IF FOUND THEN
            RAISE unique_violation USING CONSTRAINT = 'relayport_event_id',
                MESSAGE = 'Another event has the id ' || taken_id;
        END IF;
    END IF;
    IF to_wake IS NULL THEN
        RETURN '{}';
    END IF;
    RETURN ARRAY(
        SELECT candidate FROM unnest(to_wake) candidate
        WHERE (
            SELECT id FROM relayport_events_delivery
            WHERE endpoint_id = candidate AND status = 'pending' AND next_attempt_at <= statement_timestamp()
            ORDER BY next_attempt_at OFFSET backlog + jsonb_array_length($4) LIMIT 1
        ) IS NULL
    );
END
$$;
