from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("relayport_tenants", "0004_members")]

    operations = [
        migrations.AddField(
            "token",
            "counts_under",
            models.CharField(blank=True, db_default="", default="", editable=False, max_length=32),
        )
    ]
