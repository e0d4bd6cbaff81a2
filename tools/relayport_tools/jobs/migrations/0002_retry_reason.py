from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("relayport_jobs", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="job",
            name="retry_reason",
            field=models.TextField(blank=True, db_default="", default=""),
        ),
    ]
