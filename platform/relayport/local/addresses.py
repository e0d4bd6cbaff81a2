"""The addresses of the private Postgres and Redis."""

from relayport.local.processes import LOOPBACK

USER = DATABASE = "relayport"


def postgres_url(port: int, password: str, database: str = DATABASE) -> str:
    return f"postgres://{USER}:{password}@{LOOPBACK}:{port}/{database}"


def redis_url(port: int, password: str) -> str:
    return f"redis://:{password}@{LOOPBACK}:{port}/0"
