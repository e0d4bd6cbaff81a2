from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("relayport_tools", "0006_approvals")]

    operations = [
        migrations.AddField(
            "toolswitch",
            "before_owner",
            models.CharField(
                blank=True,
                choices=[("plan", "Plan"), ("on", "On")],
                db_default="",
                default="",
                max_length=4,
            ),
        )
    ]
