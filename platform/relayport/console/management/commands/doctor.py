from typing import Any

from django.core.management import BaseCommand, CommandError
from django.utils.translation import gettext as _

from relayport.doctor.diagnosis import CHECKS, Problem
from relayport.embedding.apps import is_hosted
from relayport.embedding.commands import as_typed_in_a_host


class Command(BaseCommand):
    help = "Say what is wrong with this deployment, and how to mend it."
    requires_system_checks = []

    def handle(self, **options: Any) -> None:
        not_passed: set[object] = set()
        for check in CHECKS:
            if not_passed.intersection(check.needs):
                not_passed.add(check.run)
                self.stdout.write(f"{_('skipped'):8} {check.title}")
                continue
            problems = list(check.run())
            if not all(each.warning for each in problems):
                not_passed.add(check.run)
            self.report(str(check.title), problems, failed=check.run in not_passed)
        if not_passed:
            raise CommandError(_("The deployment needs attention."))

    def report(self, title: str, problems: list[Problem], *, failed: bool) -> None:
        status = _("FAILED") if failed else _("warning") if problems else _("ok")
        self.stdout.write(f"{status:8} {title}")
        for each in problems:
            remedy = as_typed_in_a_host(str(each.remedy)) if is_hosted() else each.remedy
            self.stdout.write(f"{'':8} {each.problem}\n{'':8} -> {remedy}")
