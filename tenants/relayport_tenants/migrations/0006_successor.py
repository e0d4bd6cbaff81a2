import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("relayport_tenants", "0005_counts_under")]

    operations = [
        migrations.AddField(
            model_name="token",
            name="successor",
            field=models.ForeignKey(
                blank=True,
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="relayport_tenants.token",
            ),
        ),
    ]
