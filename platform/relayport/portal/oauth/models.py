from datetime import datetime

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils.translation import gettext_lazy as _

from relayport_tenants.models import Token

MAX_NAME_LENGTH = 200
MAX_URL_LENGTH = 1000


class RegisteredClient(models.Model):
    """A client that registered itself. It has no tenant, and no rights until a member consents."""

    client_id = models.CharField(max_length=64, unique=True)
    # Empty for a public client.
    secret_hash = models.CharField(max_length=64, blank=True)
    name = models.CharField(max_length=MAX_NAME_LENGTH)
    redirect_uris = ArrayField(models.CharField(max_length=MAX_URL_LENGTH))
    was_used = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return self.name


class OAuthGrant(models.Model):
    """One member's consent to one client.

    A grant has one token for life, and a refresh gives that token a new secret. So whatever
    revokes the token also ends the grant, and the token's row is the only one to lock.
    """

    token = models.OneToOneField(Token, models.CASCADE, related_name="oauth_grant")
    client_id = models.CharField(max_length=MAX_URL_LENGTH)
    # What the member allowed. A refresh may ask for less.
    scopes = ArrayField(models.CharField(max_length=16))
    redirect_uri = models.CharField(max_length=MAX_URL_LENGTH)
    code_secret_hash = models.CharField(max_length=64, unique=True)
    code_challenge = models.CharField(max_length=43)
    # Every refresh token of a grant starts with the same secret, its family, by which a used one
    # is recognised however old it is. Both hashes are empty until the code is exchanged.
    family_secret_hash = models.CharField(max_length=64, blank=True, db_index=True)
    refresh_secret_hash = models.CharField(max_length=64, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    # Of the code at first, and then of the newest refresh token.
    expires_at = models.DateTimeField(db_index=True)

    class Meta:
        verbose_name_plural = _("connected clients")

    def __str__(self) -> str:
        return self.client_name

    @property
    def client_name(self) -> str:
        return self.token.name

    @property
    def last_used_at(self) -> datetime | None:
        return self.token.last_used_at
