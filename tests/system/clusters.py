"""A Postgres cluster of a test's own, with logins that may do no more than own a database."""

import secrets
from contextlib import contextmanager

import psycopg
from django.db import connections

from relayport.local.postgres import USER, Postgres
from relayport.local.processes import LOOPBACK, free_port
from relayport.settings.services import database
from tests.fixtures.services import running


class Cluster:
    def __init__(self, server):
        self.server, self.programs = server, server.programs

    def url(self, database, login=USER):
        return f"postgres://{login}:{self.server.password}@{LOOPBACK}:{self.server.port}/{database}"

    def sql(self, statements, database="postgres", login=USER):
        """Returns the rows of the last statement. The default login is a superuser."""
        with psycopg.connect(self.url(database, login), autocommit=True) as connection:
            cursor = connection.execute(statements)
            while cursor.nextset():
                pass
            return cursor.fetchall() if cursor.description else []


@contextmanager
def connected(url):
    """Points Django at this database."""
    usual = connections["default"]
    other = type(usual)({**usual.settings_dict, **database(url)})
    connections["default"] = other
    try:
        yield
    finally:
        other.close()
        connections["default"] = usual


@contextmanager
def scratch_cluster(*logins):
    with running(Postgres, free_port(), secrets.token_hex(), durable=False) as server:
        cluster = Cluster(server)
        for login in logins:
            cluster.sql(f"CREATE ROLE {login} LOGIN PASSWORD '{server.password}'")
        yield cluster
