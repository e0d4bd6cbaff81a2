from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.utils.translation import gettext as _

from relayport.sdk import Tenant
from relayport_erp import sample_data


class Command(BaseCommand):
    help = _("Fill a tenant's sample ERP with invented products, customers and orders.")

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("tenant", nargs="+", help=_("A tenant's slug."))

    def handle(self, *args: Any, **options: Any) -> None:
        for slug in options["tenant"]:
            tenant = Tenant.objects.filter(slug=slug).first()
            if tenant is None:
                raise CommandError(_("There is no tenant %(slug)s.") % {"slug": slug})
            sample_data.load(tenant)
