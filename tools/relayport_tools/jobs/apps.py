from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class JobsConfig(AppConfig):
    name = "relayport_tools.jobs"
    label = "relayport_jobs"
    verbose_name = _("Jobs")
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from relayport_tools.catalogue.registry import add_built_in
        from relayport_tools.jobs.tools import jobs

        add_built_in(jobs)
