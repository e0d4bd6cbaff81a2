"""Where a command writes an export."""

import os
from collections.abc import Iterable
from pathlib import Path
from tempfile import NamedTemporaryFile


def write_whole(path: Path, chunks: Iterable[bytes]) -> None:
    """The file appears only once it is whole and on disk, so a failure spares an earlier one.

    Only its owner may read it, since it holds personal data.
    """
    if path.exists() and not path.is_file():  # A pipe or a device, which must not be replaced.
        with path.open("wb") as output:
            output.writelines(chunks)
        return
    path = path.resolve()
    with NamedTemporaryFile(dir=path.parent, suffix=".partial", delete=False) as partial:
        try:
            partial.writelines(chunks)
            partial.flush()
            os.fsync(partial.fileno())
            Path(partial.name).replace(path)
        finally:
            Path(partial.name).unlink(missing_ok=True)
