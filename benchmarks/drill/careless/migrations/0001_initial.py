from django.db import migrations, models

from relayport.sdk import TenantOwned, current_tenant_id


class Migration(migrations.Migration):
    initial = True

    dependencies = [("relayport_tenants", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="Label",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                ("hook_runs", models.TextField(default="")),
                (
                    "tenant",
                    models.ForeignKey(
                        default=current_tenant_id,
                        editable=False,
                        on_delete=models.CASCADE,
                        related_name="+",
                        to="relayport_tenants.tenant",
                    ),
                ),
            ],
        ),
        TenantOwned("Label"),
    ]
