"""Several statements in one message, without the cost of a cursor."""

from django.db.backends.base.base import BaseDatabaseWrapper
from psycopg import errors, generators, pq

_FAILED = pq.ExecStatus.FATAL_ERROR


def round_trip(db: BaseDatabaseWrapper, statements: str, *values: object) -> bytes:
    """The first value that the statements select, as text; empty if it is null or there is none."""
    db.ensure_connection()
    connection = db.connection
    with db.wrap_database_errors, connection.lock:
        quote = pq.Escaping(connection.pgconn).escape_literal
        literals = [
            b"NULL" if each is None else quote(each if type(each) is bytes else str(each).encode())
            for each in values
        ]
        connection.pgconn.send_query(statements.encode() % tuple(literals))
        results = connection.wait(generators.execute(connection.pgconn))
        for result in results:
            if result.status == _FAILED:
                raise errors.error_from_result(result)
        return next((result.get_value(0, 0) for result in results if result.ntuples), None) or b""
