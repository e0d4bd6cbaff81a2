-- Returns the name of this database's tool role. `migrate` fills the name in and installs this.
-- It is in PL/pgSQL, which a session compiles once. An SQL function is parsed on every call.
CREATE OR REPLACE FUNCTION relayport_tool_role() RETURNS text
LANGUAGE plpgsql STABLE AS $$ BEGIN RETURN '{role}'; END $$;

GRANT EXECUTE ON FUNCTION relayport_tool_role() TO PUBLIC;
