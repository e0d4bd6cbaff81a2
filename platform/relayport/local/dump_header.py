"""Reads the start of a file that `pg_dump --format=custom` wrote.

`pg_restore --list` prints the same facts, but refuses a dump from a newer Postgres, which is
the one whose version we need.
"""

import re
from pathlib import Path

MAGIC = b"PGDMP"
# From this version of the format (Postgres 16), compression is one byte and not an integer.
COMPRESSION_IN_A_BYTE = (1, 15)
TIME_FIELDS = 7
LONGEST_STRING = 1000


def pg_dump_major(dump: Path) -> int | None:
    """The major version of the `pg_dump` that wrote the file; None if it is no such file."""
    with dump.open("rb") as file:
        start = file.read(len(MAGIC) + 6)
        if not start.startswith(MAGIC) or len(start) < len(MAGIC) + 6:
            return None
        major, minor, _revision, digits, _offset_size, _format = start[len(MAGIC) :]
        integer_size = 1 + digits  # A byte for the sign comes first.
        file.read(1 if (major, minor) >= COMPRESSION_IN_A_BYTE else integer_size)
        file.read(TIME_FIELDS * integer_size)

        def read_string() -> bytes:
            length = int.from_bytes(file.read(integer_size)[1:], "little")
            return file.read(min(length, LONGEST_STRING))

        _database, _server_version, version = read_string(), read_string(), read_string()
    number = re.match(rb"\d+", version)
    return int(number[0]) if number else None
