"""Records whether a connection's credential works, as seen by calls."""

from contextlib import suppress

from django.db import DatabaseError, InterfaceError, transaction

from relayport_tools.sources.models import Connection


def note_status(connection: Connection, status: str) -> None:
    """The status is only shown to admins, so saving it never fails a call or waits for a lock."""
    if connection.pk is None or connection.status == status:
        return
    # Skip the update if a new credential or token has been saved since this call began.
    row = Connection.objects.filter(pk=connection.pk, token_serial=connection.token_serial)
    with suppress(DatabaseError, InterfaceError), transaction.atomic():
        if row.select_for_update(no_key=True, skip_locked=True).exists():
            row.update(status=status)
    connection.status = status
