from django.apps import AppConfig, apps


def is_hosted() -> bool:
    """Whether we run inside someone else's project."""
    return not apps.is_installed("relayport")


class EmbeddingConfig(AppConfig):
    name = "relayport.embedding"
    label = "relayport_embedding"

    def ready(self) -> None:
        # Importing a module of checks registers them.
        from relayport.embedding import table_checks  # noqa: F401

        if is_hosted():
            from relayport.embedding import project_checks  # noqa: F401
