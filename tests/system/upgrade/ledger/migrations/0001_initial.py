from django.db import migrations, models

from relayport.sdk import Shared, TenantOwned, current_tenant_id

TENANT = models.ForeignKey(
    "relayport_tenants.tenant",
    models.CASCADE,
    default=current_tenant_id,
    editable=False,
    related_name="+",
)


def own_id():
    return "id", models.BigAutoField(auto_created=True, primary_key=True, verbose_name="ID")


class Migration(migrations.Migration):
    dependencies = [("relayport_tenants", "0001_initial")]

    operations = [
        migrations.CreateModel(
            "Entry", [own_id(), ("amount", models.FloatField()), ("tenant", TENANT)]
        ),
        migrations.CreateModel("Account", [own_id(), ("customer", models.IntegerField())]),
        migrations.CreateModel("Currency", [("code", models.TextField(primary_key=True))]),
        migrations.RunSQL(
            "INSERT INTO ledger_account (customer) VALUES (7), (8);"
            " INSERT INTO ledger_currency VALUES ('CNY');"
            # The vendor's own row security, which admits nobody but the owner.
            " ALTER TABLE ledger_account ENABLE ROW LEVEL SECURITY"
        ),
        TenantOwned("Entry"),
        TenantOwned("Account", "customer", holds="external_id"),
        Shared("Currency"),
    ]
