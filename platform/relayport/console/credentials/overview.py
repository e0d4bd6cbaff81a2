"""The card of live tokens on a tenant's overview."""

from typing import Any

from relayport.console.access import Access
from relayport.console.credentials.token_states import live_tokens
from relayport.console.site import site
from relayport_tenants.models import Tenant, Token

IN_PANEL = 5


def panel(access: Access, tenant: Tenant) -> dict[str, Any]:
    tokens = live_tokens().filter(tenant=tenant).order_by("-pk")[:IN_PANEL]
    return {"tokens": tokens, "token_admin": site.get_model_admin(Token)}
