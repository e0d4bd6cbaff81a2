from datetime import timedelta
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext as _
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from relayport.console.models import ApiKey
from relayport.console.staff.api_keys import find_live_key
from relayport_tenants.base.client_address import client_network
from relayport_tenants.base.conf import Setting
from relayport_tenants.base.rate_limits import take_permit
from relayport_tenants.credentials.lookups import check_credential
from relayport_tenants.credentials.tokens import TOKEN_PREFIX

# Wrong keys from one address; more get 429.
REFUSALS_PER_MINUTE: Setting[int] = Setting("RELAYPORT_API_REFUSALS_PER_MINUTE", 60)

LAST_USE_PRECISION = timedelta(minutes=1)


class ApiKeyAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, ApiKey]:
        scheme, _space, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise AuthenticationFailed(_("Send an API key as Authorization: Bearer <key>."))
        secret = secret.strip()
        if secret.startswith(f"{TOKEN_PREFIX}_"):
            raise AuthenticationFailed(_("This is a tenant's token. Send an API key instead."))
        if not (key := check_credential(secret, lambda: find_live_key(secret))):
            # Only after the lookup, so that a valid key works from the same address.
            take_permit(f"api-refused-{client_network(request)}", REFUSALS_PER_MINUTE.value)
            raise AuthenticationFailed(_("This API key is unknown, revoked or expired."))
        now = timezone.now()
        if not key.last_used_at or now - key.last_used_at > LAST_USE_PRECISION:
            ApiKey.objects.filter(pk=key.pk).update(last_used_at=now)
        return None, key

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class ApiKeyScheme(OpenApiAuthenticationExtension):
    target_class = ApiKeyAuthentication
    name = "apiKey"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
