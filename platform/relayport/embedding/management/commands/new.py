import keyword
from pathlib import Path
from typing import Any

from django.apps import apps
from django.core.management import BaseCommand, CommandError, CommandParser, call_command
from django.utils.translation import gettext as _

from relayport.embedding.apps import is_hosted
from relayport_tools.contract import TOOL_NAME

TEMPLATE = Path(__file__).parents[2] / "toolset_template"
BUILT_IN_DOMAIN = "jobs"

STAND_ALONE_STEPS = """\
  pip install 'relayport[embedded,testing]'
  pytest {name}
  RELAYPORT_APPS={name} RELAYPORT_TOOLSETS={name}.tools relayport up --demo"""
HOSTED_STEPS = """\
  INSTALLED_APPS += ["{name}"]
  RELAYPORT_TOOLSETS += ["{name}.tools"]

  python manage.py migrate
  pytest {name}"""


class Command(BaseCommand):
    help = "Write a small working toolset, with its model and a test, into the folder NAME."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", help="The tools' domain, such as tasks in tasks.search.")

    def handle(self, *, name: str, **options: Any) -> None:
        if not TOOL_NAME.fullmatch(f"{name}.search"):
            raise CommandError(
                _(
                    "A name has 2 to 24 lower-case letters, digits and underscores, and starts "
                    "with a letter."
                )
            )
        if Path(name).exists():
            raise CommandError(_("%(name)s exists here already.") % {"name": name})
        if name == BUILT_IN_DOMAIN or name in apps.app_configs or keyword.iskeyword(name):
            raise CommandError(_("The name %(name)s is taken.") % {"name": name})
        call_command("startapp", name, template=str(TEMPLATE))
        if is_hosted():
            # It starts a stand-alone Relayport; a project's tests use the project's settings.
            Path(name, "tests", "conftest.py").unlink()
        self.stdout.write(_("Wrote %(name)s/. Next:") % {"name": name})
        self.stdout.write((HOSTED_STEPS if is_hosted() else STAND_ALONE_STEPS).format(name=name))
