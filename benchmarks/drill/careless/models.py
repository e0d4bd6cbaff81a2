from django.db import models

from relayport.sdk import TenantOwnedModel


class Label(TenantOwnedModel):
    """Each tenant has one, so whoever sees or changes two has left their scope."""

    name = models.TextField()
    # Each commit hook that reached this row added a word.
    hook_runs = models.TextField(default="")

    def __str__(self) -> str:
        return self.name
