from django.db import migrations

from relayport.sdk import TenantOwned

MODELS = ["Customer", "CustomerNote", "Product", "OrderCounter", "Order", "OrderLine"]
REFERENCES = [
    ("customernote", "customer"),
    ("order", "customer"),
    ("orderline", "order"),
    ("orderline", "product"),
]


def same_tenant_references() -> list[migrations.RunSQL]:
    """Foreign keys bypass row security, so each is doubled by one that includes the tenant."""
    targets = sorted({target for _source, target in REFERENCES})
    constraints = [
        (target, f"erp_{target}_in_tenant", "UNIQUE (tenant_id, id)") for target in targets
    ]
    constraints += [
        (
            source,
            f"erp_{source}_own_{target}",
            f"FOREIGN KEY (tenant_id, {target}_id) REFERENCES relayport_erp_{target} (tenant_id, id)"
            " DEFERRABLE INITIALLY DEFERRED",
        )
        for source, target in REFERENCES
    ]
    return [
        migrations.RunSQL(
            f"ALTER TABLE relayport_erp_{table} ADD CONSTRAINT {name} {definition}",
            f"ALTER TABLE relayport_erp_{table} DROP CONSTRAINT {name}",
        )
        for table, name, definition in constraints
    ]


class Migration(migrations.Migration):
    dependencies = [("relayport_erp", "0001_initial")]

    operations = [*(TenantOwned(model) for model in MODELS), *same_tenant_references()]
