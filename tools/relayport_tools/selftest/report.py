"""What a self-test found, as data and as a table."""

import textwrap
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, Literal

from django.utils.translation import gettext as _

Status = Literal["pass", "warn", "fail", "skip"]
STATUSES: tuple[Status, ...] = ("pass", "warn", "fail", "skip")


@dataclass(frozen=True)
class Check:
    """`name` is never translated. `mend` is empty unless the status is `warn` or `fail`."""

    name: str
    status: Status
    details: tuple[str, ...] = ()
    mend: str = ""


@dataclass(frozen=True)
class Report:
    url: str
    transport: str
    checks: tuple[Check, ...]

    @property
    def ok(self) -> bool:
        return all(check.status != "fail" for check in self.checks)

    @property
    def counts(self) -> dict[str, int]:
        counted = Counter(check.status for check in self.checks)
        return {status: counted[status] for status in STATUSES}

    def as_json(self) -> dict[str, Any]:
        return {
            "url": self.url,
            "transport": self.transport or None,
            "ok": self.ok,
            "counts": self.counts,
            "checks": [{**asdict(check), "details": list(check.details)} for check in self.checks],
        }

    def as_table(self, width: int, paint: Callable[[Status, str], str]) -> str:
        name_width = max(len(check.name) for check in self.checks)
        margin = len("PASS  ") + name_width + 2
        lines = [f"{self.url}  {self.transport.upper()}".rstrip(), ""]
        for check in self.checks:
            notes = list(check.details)
            if check.mend:
                notes.append(_("To mend: %(advice)s") % {"advice": check.mend})
            rows = [row for note in notes for row in _wrap(note, max(40, width - margin))]
            status = paint(check.status, check.status.upper())
            lines.append(f"{status}  {check.name:<{name_width}}  {''.join(rows[:1])}".rstrip())
            lines += [" " * margin + row for row in rows[1:]]
        summary = _("Passed: %(pass)s. Warnings: %(warn)s. Failed: %(fail)s. Skipped: %(skip)s.")
        return "\n".join([*lines, "", summary % self.counts])


def _wrap(note: str, width: int) -> list[str]:
    return textwrap.wrap(note, width, subsequent_indent="  ", break_on_hyphens=False)
