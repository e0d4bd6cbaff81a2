from importlib import import_module

from django.apps import AppConfig, apps

from relayport.embedding.logs import log_through_django


def is_hosted() -> bool:
    """Whether we run inside someone else's project."""
    return not apps.is_installed("relayport")


class EmbeddingConfig(AppConfig):
    name = "relayport.embedding"
    label = "relayport_embedding"

    def ready(self) -> None:
        import_module("relayport.embedding.table_checks")
        if is_hosted():
            import_module("relayport.embedding.project_checks")
            log_through_django()
