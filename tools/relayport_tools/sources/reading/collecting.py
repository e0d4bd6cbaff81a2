"""Gathers a document's operations one by one, so that a bad one never spoils the rest."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from django.utils.translation import gettext as _

from relayport_tools.sources.operations import DocumentError, Operation, Skipped, Unusable
from relayport_tools.sources.reading.naming import prose

MAX_OPERATIONS = 20_000
_ESCAPED_NUL = re.compile(r"(?<!\\)(\\\\)*\\u0000")


class Collector:
    def __init__(self) -> None:
        self.operations: list[Operation] = []
        self.skipped: list[Skipped] = []

    @contextmanager
    def attempt(self, identity: str) -> Iterator[None]:
        try:
            yield
        except Unusable as error:
            self.skip(identity, str(error))
        except RecursionError:
            self.skip(identity, _("Its schemas are nested too deeply."))
        except ValueError:  # what `add` and the models refuse
            self.skip(identity, _("One of its names or values holds a NUL or broken Unicode."))

    def add(self, operation: Operation) -> None:
        if _ESCAPED_NUL.search(operation.model_dump_json()):
            raise ValueError("Postgres cannot store this operation.")
        self.operations.append(operation)
        self._check_count()

    def skip(self, identity: str, reason: str) -> None:
        self.skipped.append(Skipped(operation=prose(identity, 500), reason=prose(reason, 500)))
        self._check_count()

    def _check_count(self) -> None:
        if len(self.operations) + len(self.skipped) > MAX_OPERATIONS:
            raise DocumentError(
                _("The document has more than %(limit)d operations.") % {"limit": MAX_OPERATIONS}
            )
