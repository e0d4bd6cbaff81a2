"""One-machine mode: local Postgres and Redis, and the supervisor behind `relayport up`."""
