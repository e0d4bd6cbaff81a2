"""Use cases that span a tenant, its plan, its first token and its event endpoint."""

from collections.abc import Collection
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.db import transaction

from relayport_events.endpoints import create_endpoint
from relayport_tenants.audit.changes import Staff
from relayport_tenants.credentials.tokens import issue_token
from relayport_tenants.models import Scope, Tenant
from relayport_tenants.tenants import create_tenant
from relayport_tools.catalogue.plans import assign_plan
from relayport_tools.models import Plan

FIRST_TOKEN = "OrgRelay"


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
