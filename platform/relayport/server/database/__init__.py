"""Django's Postgres backend, with a pool that notices a restart of the server."""
