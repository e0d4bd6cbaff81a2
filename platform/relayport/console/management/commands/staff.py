from argparse import ArgumentParser
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError
from django.utils.translation import gettext as _

from relayport.console.models import Role
from relayport.console.staff import changes as staff


class Command(BaseCommand):
    help = "Add the first admin, let one back in who is locked out, or end someone's access."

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
        for leaving in (
            add("deactivate", help="End someone's access, sessions and API keys."),
            add("remove", help="The same for a host project's user, who keeps the account."),
        ):
            leaving.add_argument("username")
            leaving.add_argument("--hand-keys-to", metavar="USERNAME", help="Keep their API keys.")

    def handle(self, *, action: str, username: str, **options: Any) -> None:
        by, password = staff.Manager.at_command_line(), None
        try:
            if action == "add":
                role, email = options["role"], options["email"]
                password = staff.add_staff(by, username=username, role=role, email=email).password
            elif action == "reset-password":
                password = staff.reset_password(by, staff.staff_named(username))
            elif action == "reset-second-factor":
                staff.reset_second_factor(by, staff.staff_named(username))
            else:
                user, name = staff.staff_named(username), options["hand_keys_to"]
                successor = staff.staff_named(name) if name else None
                if action == "remove":
                    staff.remove_role(by, user, hand_keys_to=successor)
                else:
                    staff.update_staff(by, user, active=False, hand_keys_to=successor)
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from error
        done = _("Password, shown once: %(password)s") % {"password": password}
        self.stdout.write(done if password else _("Done."))
