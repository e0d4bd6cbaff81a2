from relayport_tenants.audit.models import AuditEntry, Chain
from relayport_tenants.audit.sealing import open_chain
from tests.platform.console import records
from tests.platform.console.routes import ADMINS, AUDITORS, EVERYONE, api, model_page, page

PERSON, OLD = {"actor_id": "u_9"}, {"older_than_days": 400}
SURE = {"understood": "on"}
entry = {"args": records.pk_of(records.entry)}
chain = {"args": lambda acme: {"pk": open_chain(acme.tenant).pk}, "of_acme": True}
seal = {"record": lambda acme: open_chain(acme.tenant), "of_acme": True}


def approval(acme):
    return {"tenant_id": records.entry(acme).tenant_id}


def approval_id(acme):
    return {"id": records.entry(acme).approval_id}


def logged_person(acme):
    return SURE | {"actor_id": records.entry(acme).actor_id}


ROUTES = [
    api("GET", "overview", EVERYONE),
    # The log.
    model_page("GET", AuditEntry, "changelist", EVERYONE, lists="entry"),
    model_page("GET", AuditEntry, "change", EVERYONE, records.entry, of_acme=True),
    page("GET", "approval", EVERYONE, args=approval, data=approval_id, of_acme=True),
    model_page("POST", AuditEntry, "export", AUDITORS),
    api("GET", "audit-list", EVERYONE, lists="entry"),
    api("GET", "audit-detail", EVERYONE, **entry, of_acme=True),
    api("GET", "audit-export", AUDITORS, lists="entry"),
    api("GET", "tenant-audit-list", EVERYONE, lists="entry"),
    api("GET", "tenant-audit-detail", EVERYONE, **entry),
    api("GET", "tenant-audit-approval", EVERYONE, data=approval_id),
    api("GET", "tenant-audit-export", AUDITORS, lists="entry"),
    # Seals.
    model_page("GET", Chain, "changelist", EVERYONE, lists="tenant"),
    model_page("GET", Chain, "public_key", EVERYONE),
    model_page("GET", Chain, "change", EVERYONE, **seal),
    model_page("POST", Chain, "export", AUDITORS, **seal),
    model_page("POST", Chain, "check", AUDITORS, **seal),
    model_page("GET", Chain, "erase", ADMINS, **seal),
    model_page("POST", Chain, "erase", ADMINS, data=logged_person, **seal),
    model_page("GET", Chain, "expire", ADMINS, **seal),
    model_page("POST", Chain, "expire", ADMINS, data=SURE | {"older_than_days": 0}, **seal),
    api("GET", "seal-list", EVERYONE, lists="tenant"),
    api("GET", "seal-public-key", EVERYONE),
    api("GET", "seal-detail", EVERYONE, **chain),
    api("GET", "seal-export", AUDITORS, **chain),
    api("POST", "seal-check", AUDITORS, **chain),
    api("POST", "seal-erase", ADMINS, data=PERSON, **chain),
    api("POST", "seal-expire", ADMINS, data=OLD, **chain),
    api("GET", "tenant-audit-seal", EVERYONE),
    api("POST", "tenant-audit-check", AUDITORS),
    api("POST", "tenant-audit-erase", ADMINS, data=PERSON),
    api("POST", "tenant-audit-expire", ADMINS, data=OLD),
]
