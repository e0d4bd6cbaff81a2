"""Use cases that span a tenant, its plan, its first token and its event endpoint."""

from collections.abc import Collection
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from relayport_events.endpoints import create_endpoint
from relayport_tenants.audit.changes import Staff, change_entry, snapshot
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.base.sweeping import BATCH_SIZE
from relayport_tenants.credentials.tokens import TOKEN_PREFIX, IssuedToken, issue_token
from relayport_tenants.models import Scope, Tenant, Token
from relayport_tenants.secrets import hash_secret, new_secret, secret_hint
from relayport_tenants.tenants import create_tenant
from relayport_tools.catalogue.plans import assign_plan
from relayport_tools.models import Plan

FIRST_TOKEN = "OrgRelay"
MAX_TOKENS_AT_ONCE = 10_000


class Onboarded(NamedTuple):
    tenant: Tenant
    token: str
    event_secret: str | None


@transaction.atomic
def add_tenant(by: Staff, *, plan: Plan | None = None, **fields: Any) -> Tenant:
    tenant = create_tenant(by, **fields)
    assign_plan(by, tenant, plan, is_new=True)
    return tenant


@transaction.atomic
def onboard(
    by: Staff,
    *,
    scopes: Collection[str] = (Scope.READ, Scope.WRITE),
    event_url: str = "",
    **fields: Any,
) -> Onboarded:
    tenant = add_tenant(by, **fields)
    token = issue_token(by, tenant, name=FIRST_TOKEN, scopes=list(scopes)).secret
    try:
        event_secret = create_endpoint(by, tenant, url=event_url).secret if event_url else None
    except ValidationError as error:
        raise ValidationError({"event_url": error.messages}) from error
    return Onboarded(tenant, token, event_secret)


@transaction.atomic
def issue_tokens(by: Staff, tenants: QuerySet[Tenant], **terms: Any) -> list[IssuedToken]:
    """One token for each tenant, in bulk, with the entries that `issue_token` would write."""
    chosen = list(tenants[: MAX_TOKENS_AT_ONCE + 1])
    if len(chosen) > MAX_TOKENS_AT_ONCE:
        message = _("Choose at most %(limit)d tenants at once.")
        raise ValidationError(message, params={"limit": MAX_TOKENS_AT_ONCE})
    Token(**terms).clean_fields(exclude={"tenant", "secret_hash", "hint"})
    issued = []
    for tenant in chosen:
        secret = new_secret(TOKEN_PREFIX)
        stored = {"secret_hash": hash_secret(secret), "hint": secret_hint(secret)}
        issued.append(IssuedToken(Token(tenant=tenant, **stored, **terms), secret))
    entries = []
    for token in Token.objects.bulk_create([each.token for each in issued], BATCH_SIZE):
        about: dict[str, Any] = {"tenant": token.tenant, "record_id": token.pk}
        after = snapshot(token, (*Token.TERMS, "hint", "expires_at"))
        entries.append(change_entry(by, "token.issue", after=after, **about))
    AuditEntry.objects.bulk_create(entries, BATCH_SIZE)
    return issued
