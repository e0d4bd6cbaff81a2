"""Sample data for `benchmarks.console`. Entries are made in SQL and sealed by the real sealer."""

import time

from django.db import connection

from relayport_tenants.audit.sealing import seal_batch

CHUNK = 100_000
BIG_TENANT, SMALL_TENANT = "sample-1", "sample-2"

TENANTS = """
INSERT INTO relayport_tenants_tenant
    (id, slug, name, timezone, language, external_id, status, sandbox, outbound_allow, created_at)
SELECT n, 'sample-' || n, 'Sample ' || n, 'UTC', 'en', 'C' || n, 'active', false, '{}', now()
FROM generate_series(1, %(tenants)s) AS n;

SELECT setval(pg_get_serial_sequence('relayport_tenants_tenant', 'id'), %(tenants)s);

INSERT INTO relayport_tenants_token (tenant_id, name, scopes, rate_limit_per_minute,
    require_approval, underscore_names, created_at, secret_hash, hint, expires_at)
SELECT n, 'OrgRelay', '{read,write}', 600, false, false, now(), md5(n::text), 'rpt_sample',
       now() + (1 + n %% 365) * interval '1 day'
FROM generate_series(1, %(tenants)s) AS n;
"""

# Calls come in bursts of 20. One tenant makes a quarter of them, a fifth are writes, and one
# tool, one person and one outcome are rare, which is the hard case for a search.
ENTRIES = """
INSERT INTO relayport_audit_auditentry (at, tenant_id, tenant_slug, call_id, kind, tool, access,
    transport, token_id, token_name, approval_id, idempotency_key, record_id, outcome,
    duration_ms, actor_id, actor_json, arguments_json, result_json)
SELECT now() - (1 - n::float / %(entries)s) * %(days)s * interval '1 day',
    tenant, 'sample-' || tenant, gen_random_uuid(),
    CASE WHEN n %% 1009 = 0 THEN 'staff' ELSE 'call' END,
    CASE WHEN n %% 100003 = 7 THEN 'sample.rare' WHEN writes THEN 'inventory.adjust'
         ELSE 'sample.read_' || n %% 23 END,
    CASE WHEN writes THEN 'write' ELSE 'read' END,
    'mcp', tenant, 'OrgRelay',
    CASE WHEN NOT writes OR n %% 5003 = 0 THEN ''
         WHEN n %% 4001 = 0 THEN 'apr_' || n - 5 ELSE 'apr_' || n END,
    CASE WHEN writes THEN 'key_' || n ELSE '' END,
    CASE WHEN writes THEN 'ADJ-' || n ELSE '' END,
    CASE WHEN n %% 100003 = 11 THEN 'conflict' WHEN n %% 53 = 0 THEN 'not_found'
         WHEN n %% 9973 < 3 THEN 'upstream_error' WHEN n %% 211 = 0 THEN 'internal_error'
         ELSE 'ok' END,
    4 + 40000 / (20 + n::bigint * 7919 %% 1999),
    actor, '{"id":"' || actor || '","name":"Sample person","role":"member","department":"Sales"}',
    '{"sku":"SKU-' || n %% 1000 || '","delta":-2,"reason":"Counted again after the stock take"}',
    CASE WHEN writes THEN '{"ok":true,"id":"ADJ-' || n || '","message":"Adjusted."}' ELSE '' END
FROM generate_series(%(first)s::int, %(last)s::int) AS n,
LATERAL (
    SELECT CASE WHEN n / 20 %% 4 = 0 THEN 1 ELSE 1 + n / 20 * 7::bigint %% (%(tenants)s | 1)
                %% %(tenants)s END AS tenant,
           n %% 5 = 0 AS writes
) AS call,
LATERAL (
    SELECT CASE WHEN n %% 100003 = 13 THEN 'u_rare' ELSE 'u_' || tenant || '_' || n %% 7 END
) AS person (actor)
"""


def seed(*, tenants: int, entries: int, days: int) -> float:
    """Returns the seconds that sealing took."""
    size = {"tenants": tenants, "entries": entries, "days": days}
    sealing = 0.0
    with connection.cursor() as cursor:
        cursor.execute(TENANTS, size)
        for first in range(1, entries + 1, CHUNK):
            last = min(first + CHUNK - 1, entries)
            cursor.execute(ENTRIES, {**size, "first": first, "last": last})
            began = time.perf_counter()
            while seal_batch():
                pass
            sealing += time.perf_counter() - began
            # As autovacuum would have, had these calls come over days.
            cursor.execute("VACUUM ANALYZE")
    return sealing
