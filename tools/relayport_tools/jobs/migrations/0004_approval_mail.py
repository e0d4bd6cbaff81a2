import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("relayport_jobs", "0003_approvals")]

    operations = [
        migrations.AddField(
            model_name="approval",
            name="client",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="relayport_tenants.oauthclient",
            ),
        ),
        migrations.AddField(
            model_name="approval", name="mail_due_at", field=models.DateTimeField(null=True)
        ),
        migrations.AddField(
            model_name="approval", name="mailed_at", field=models.DateTimeField(null=True)
        ),
    ]
