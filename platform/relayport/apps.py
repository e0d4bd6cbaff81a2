from django.apps import AppConfig

import relayport.celery  # noqa: F401  (so that every process publishes through this app)


class RelayportConfig(AppConfig):
    """The stand-alone project's own commands. Host projects install `relayport.APPS` instead."""

    name = "relayport"
