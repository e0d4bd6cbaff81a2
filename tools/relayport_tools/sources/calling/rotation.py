"""Keeps a rotated refresh token that could not be committed with its connection.

The upstream forgets the old token as it gives the new one, and no rollback undoes that. Yet the
caller may be in a transaction, which may even have locked the connection's row, and a person may
save the connection while a refresh is under way. So the new token is first committed to a table of
its own, which no such lock stands in the way of, and deleted from there with the write that puts
it on the connection. Whoever refreshes next looks there first.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from urllib.parse import urlsplit

from django import db
from django.db import transaction

from relayport_tenants.base.database import on_live_connection
from relayport_tenants.secrets import decrypt, hash_secret
from relayport_tools.sources.models import Connection, RotatedToken


def newest_refresh_token(connection: Connection) -> str:
    token = connection.plain("refresh_token")
    if token:
        for rotated in RotatedToken.objects.filter(connection=connection).order_by("pk"):
            if rotated.spent_hash == _hash(connection, token):
                token = decrypt(rotated.encrypted_refresh_token)
    return token


def save_rotated_token(connection: Connection, spent: str, encrypted: str) -> None:
    """Commit the new token separately.

    A database error is ignored, since the token is about to be saved on the connection too.
    """
    rotated = RotatedToken(
        connection_id=connection.pk,
        spent_hash=_hash(connection, spent),
        encrypted_refresh_token=encrypted,
    )
    with suppress(db.Error):
        if db.connection.in_atomic_block:
            # Django gives each thread a database connection of its own.
            with ThreadPoolExecutor(1) as thread:
                thread.submit(_commit_and_close, rotated).result()
        else:
            on_live_connection(partial(_commit, rotated))


def _commit_and_close(rotated: RotatedToken) -> None:
    try:
        on_live_connection(partial(_commit, rotated))
    finally:
        db.connection.close()


@transaction.atomic
def _commit(rotated: RotatedToken) -> None:
    with db.connection.cursor() as cursor:
        # The foreign key's check waits for a FOR UPDATE lock, which our own caller may hold.
        cursor.execute("SET LOCAL lock_timeout = '2s'")
    # A connection that is not committed yet needs no copy: a rollback would remove it too.
    if Connection.objects.filter(pk=rotated.connection_id).exists():
        rotated.save()


def _hash(connection: Connection, token: str) -> str:
    # The host is part of the hash, so that changing the token URL and entering a spent token cannot
    # get its successor sent to another server.
    return hash_secret(f"{urlsplit(connection.token_url).netloc} {token}")
