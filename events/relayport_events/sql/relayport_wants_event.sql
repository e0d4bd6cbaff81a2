-- Whether an endpoint's list of event types covers this type. An empty list covers all.
CREATE OR REPLACE FUNCTION relayport_wants_event(wanted varchar[], type text) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT cardinality(wanted) = 0
        OR wanted::text[] && ARRAY[type, split_part(type, '.', 1) || '.*', '*']
$$;
