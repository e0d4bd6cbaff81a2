-- The external id of the tenant in scope, as the type of the argument.
-- Only one spelling of an id counts, or the tenants "7" and "007" would share rows.
CREATE OR REPLACE FUNCTION relayport_external_id(id anyelement) RETURNS anyelement
LANGUAGE plpgsql STABLE AS $$
DECLARE
    given text := current_setting('relayport.external_id', true);
    typed ALIAS FOR $0;
BEGIN
    typed := given;
    IF given <> '' AND typed::text = given THEN
        RETURN typed;
    END IF;
    RAISE data_exception;
EXCEPTION WHEN data_exception THEN
    RAISE 'the external id of the tenant in scope is missing or is not a plain %', pg_typeof(id)
        USING ERRCODE = 'RP001';
END $$;
