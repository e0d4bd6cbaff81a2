import json
import os
import shutil
import sys
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.utils.translation import gettext as _

from relayport_tools.selftest.report import Status
from relayport_tools.selftest.run import UsageError, run_selftest
from relayport_tools.selftest.wire import json_or_none

# Keeps the token out of the process list and the shell's history.
TOKEN_VARIABLE = "RELAYPORT_SELFTEST_TOKEN"


class Command(BaseCommand):
    help = "Check any orgrelay-connector/1 connector, MCP or REST; exit 1 on a failed check."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("url", help="An MCP endpoint, or a REST base.")
        parser.add_argument("--token", help=f"A bearer token. Default: ${TOKEN_VARIABLE}.")
        parser.add_argument(
            "--write",
            action="store_true",
            help="Also call the write tools that have a --sample. This changes data.",
        )
        parser.add_argument(
            "--sample",
            action="append",
            default=[],
            metavar="TOOL={...}",
            help="JSON arguments for one tool. May be repeated.",
        )
        parser.add_argument("--json", action="store_true", help="Print JSON, not a table.")

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            if not (token := options["token"] or os.environ.get(TOKEN_VARIABLE)):
                raise UsageError(_("Give --token, or set %(name)s.") % {"name": TOKEN_VARIABLE})
            samples = _read_samples(options["sample"])
            report = run_selftest(options["url"], token, write=options["write"], samples=samples)
        except UsageError as error:
            raise CommandError(error, returncode=2) from None
        if options["json"]:
            self.stdout.write(json.dumps(report.as_json(), indent=2, ensure_ascii=False))
        else:
            self.stdout.write(
                report.as_table(shutil.get_terminal_size((100, 0)).columns, self.paint)
            )
        if not report.ok:
            sys.exit(1)

    def paint(self, status: Status, text: str) -> str:
        styles = {"pass": self.style.SUCCESS, "warn": self.style.WARNING, "fail": self.style.ERROR}
        return styles[status](text) if status in styles else text


def _read_samples(given: list[str]) -> dict[str, dict[str, Any]]:
    samples: dict[str, dict[str, Any]] = {}
    for sample in given:
        name, _equals, text = (part.strip() for part in sample.partition("="))
        if not name or not isinstance(arguments := json_or_none(text), dict):
            example = """'orders.get={"order_no":"SO-1"}'"""
            raise UsageError(
                _("A --sample is a tool's name, = and a JSON object, such as %(example)s.")
                % {"example": example}
            )
        if name in samples:
            raise UsageError(_("%(tool)s has more than one --sample.") % {"tool": name})
        samples[name] = arguments
    return samples
