"""Everything that a toolset, or a host's signup code, imports from Relayport."""

from relayport.lifecycle import Onboarding, issue_token, onboard, resume, revoke_tokens, suspend
from relayport_tenants.base.errors import (
    Conflict,
    Forbidden,
    InvalidArguments,
    NotCarriedOut,
    NotFound,
    RateLimited,
    ToolError,
    UpstreamError,
)
from relayport_tenants.models import Tenant
from relayport_tenants.row_security import AppendOnly, Closed, Shared, TenantOwned
from relayport_tenants.scope import TenantOwnedModel, current_tenant_id, tenant_scope
from relayport_tools.authoring.adapters.users import acting_as
from relayport_tools.authoring.calls import Actor, Call
from relayport_tools.authoring.emitting import emit
from relayport_tools.authoring.paging import Cursor, Limit, paginate
from relayport_tools.authoring.results import Money, Page, WriteResult
from relayport_tools.authoring.schemas import Sensitive
from relayport_tools.toolset import Toolset

__all__ = [
    "Actor",
    "AppendOnly",
    "Call",
    "Closed",
    "Conflict",
    "Cursor",
    "Forbidden",
    "InvalidArguments",
    "Limit",
    "Money",
    "NotCarriedOut",
    "NotFound",
    "Onboarding",
    "Page",
    "RateLimited",
    "Sensitive",
    "Shared",
    "Tenant",
    "TenantOwned",
    "TenantOwnedModel",
    "ToolError",
    "Toolset",
    "UpstreamError",
    "WriteResult",
    "acting_as",
    "current_tenant_id",
    "emit",
    "issue_token",
    "onboard",
    "paginate",
    "resume",
    "revoke_tokens",
    "suspend",
    "tenant_scope",
]
