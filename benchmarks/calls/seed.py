"""Sample data, loaded inside the deployment by `relayport shell`."""

from hashlib import sha256

from django.db import connection

from benchmarks.calls import statements
from benchmarks.console.seed import TENANTS, seed_log
from relayport_tenants.models import Token
from relayport_tools.catalogue import registry

TOOLS_ON = 100
USED = ["bench.orders", "bench.adjust", "bench.hang", "orders.search", "inventory.adjust"]

DATA = """
UPDATE relayport_tenants_token SET rate_limit_per_minute = 1000000, expires_at = NULL,
    secret_hash = encode(sha256((%(prefix)s || tenant_id)::bytea), 'hex');

INSERT INTO relayport_tenants_member
    (id, tenant_id, actor_id, name, email, role, department, access, active, session_number,
     created_at)
SELECT id, id, 'u_42', 'Sample person', '', 'manager', 'warehouse', 'member', true, 0, now()
FROM relayport_tenants_tenant;

INSERT INTO relayport_tools_toolswitch
    (tenant_id, tool, enabled, allowed_roles, allowed_departments)
SELECT id, tool, true, '{}', '{}' FROM relayport_tenants_tenant, unnest(%(tools)s::text[]) AS tool;

INSERT INTO relayport_erp_customer (id, tenant_id, name, folded_name, city)
SELECT id, id, 'Sample customer', 'sample customer', '' FROM relayport_tenants_tenant;

INSERT INTO relayport_erp_product
    (tenant_id, sku, name, folded_name, price, currency, on_hand, low_stock_threshold)
SELECT id, 'SKU-' || n, 'Sample', 'sample', 10, 'CNY', 0, 0
FROM relayport_tenants_tenant, generate_series(1, 10) AS n;

INSERT INTO relayport_erp_order
    (tenant_id, customer_id, order_no, status, customer_name, total, currency, channel, created_at)
SELECT id, id, 'SO-' || n, 'paid', 'Sample customer', n + 0.5, 'CNY', 'web',
    date_trunc('second', now()) - n * interval '1 minute'
FROM relayport_tenants_tenant,
    generate_series(1, CASE WHEN id = 1 THEN %(longest)s ELSE %(orders)s END) AS n;

INSERT INTO relayport_tools_idempotencykey
    (tenant_id, call_id, key, tool, status, fingerprint, result_json)
SELECT 1 + n %% %(tenants)s, gen_random_uuid(), md5(n::text), 'inventory.adjust', 'done',
    encode(sha256(n::text::bytea), 'hex'), '{"ok":true,"id":"SKU-1","message":"Adjusted."}'
FROM generate_series(1, %(history)s) AS n;
"""


def _add_member_tokens(prefix):
    """Beside each static token, one with the same terms that belongs to the tenant's member."""
    tokens = list(Token.objects.all())
    for token in tokens:
        token.pk, token.member_id = None, token.tenant_id
        token.secret_hash = sha256(f"{prefix}{token.tenant_id}".encode()).hexdigest()
    Token.objects.bulk_create(tokens)


def load(**size):
    """`history` is the number of audit entries, and of keys, that are there before the run."""
    fillers = [name for name in registry.python_tools() if name.startswith("bench.filler")]
    with connection.cursor() as cursor:
        cursor.execute(TENANTS, size)
        if size["history"]:
            seed_log(size["tenants"], size["history"])
        cursor.execute(DATA, {**size, "tools": [*USED, *fillers][:TOOLS_ON]})
        _add_member_tokens(size["member_prefix"])
        cursor.execute(statements.PEER_TABLES)
        cursor.execute("VACUUM ANALYZE")
        cursor.execute("CHECKPOINT")
