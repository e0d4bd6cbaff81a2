from django.db import models
from django.utils.translation import gettext_lazy as _

from relayport.portal.oauth.models import OAuthGrant, RegisteredClient
from relayport_tenants.models import Member

__all__ = ["OAuthGrant", "RegisteredClient", "SignInLink"]


class SignInLink(models.Model):
    member = models.ForeignKey(Member, models.CASCADE, related_name="sign_in_links")
    secret_hash = models.CharField(max_length=64, unique=True)
    # The member's number when the link was made. Once that is raised, the link is dead.
    session_number = models.PositiveIntegerField()
    next = models.TextField(blank=True)
    expires_at = models.DateTimeField(db_index=True)
    used_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name_plural = _("sign-in links")

    def __str__(self) -> str:
        return f"Sign-in link {self.pk}"
