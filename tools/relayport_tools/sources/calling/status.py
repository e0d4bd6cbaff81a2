"""Remembers whether a connection's credential works, as calls find out."""

from contextlib import suppress

from django.db import DatabaseError, InterfaceError, transaction

from relayport_tools.sources.models import Connection


def note_status(connection: Connection, status: str) -> None:
    """Only a notice for admins, so it neither fails a call nor waits for a lock."""
    if connection.pk is None or connection.status == status:
        return
    # What was found says nothing about a credential that has been saved since.
    row = Connection.objects.filter(pk=connection.pk, token_serial=connection.token_serial)
    with suppress(DatabaseError, InterfaceError), transaction.atomic():
        if row.select_for_update(no_key=True, skip_locked=True).exists():
            row.update(status=status)
    connection.status = status
