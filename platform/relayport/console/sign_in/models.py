from django.db import models


class CacheEntry(models.Model):
    """The table of Django's database cache, where allauth counts failures and spent codes.

    It is in Postgres so that all processes share it, and it holds while Redis is down.
    """

    cache_key = models.CharField(max_length=255, primary_key=True)
    value = models.TextField()
    expires = models.DateTimeField(db_index=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.cache_key
