from argparse import ArgumentParser
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError
from django.utils.translation import gettext as _

from relayport.console.models import Role
from relayport.console.staff import changes as staff


class Command(BaseCommand):
    help = "Add the first admin, or let one back in who is locked out."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_subparsers(dest="action", required=True).add_parser
        new = add("add", help="Add a member of staff for all tenants, and print the password.")
        new.add_argument(
            "username", nargs="?", default="", help="In a host project, an email address will do."
        )
        new.add_argument("--role", choices=Role.values, required=True)
        new.add_argument("--email", default="")
        add("reset-password", help="Print a new password.").add_argument("username")
        add("reset-second-factor", help="Remove the second factor.").add_argument("username")

    def handle(self, *, action: str, username: str, **options: Any) -> None:
        by, password = staff.Manager.at_command_line(), None
        try:
            if action == "add":
                role, email = options["role"], options["email"]
                password = staff.add_staff(by, username=username, role=role, email=email).password
            elif action == "reset-password":
                password = staff.reset_password(by, _member(username))
            else:
                staff.reset_second_factor(by, _member(username))
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from error
        done = _("Password, shown once: %(password)s") % {"password": password}
        self.stdout.write(done if password else _("Done."))


def _member(username: str) -> Any:
    users = staff.staff_users()
    if user := users.filter(**{users.model.USERNAME_FIELD: username}).first():
        return user
    raise CommandError(_("Nobody on the staff is called %(name)s.") % {"name": username})
