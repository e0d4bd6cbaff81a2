from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("relayport_sources", "0004_default_selections")]

    operations = [
        migrations.AddField(
            model_name="draft",
            name="replaces",
            field=models.CharField(blank=True, db_default="", default="", max_length=64),
        ),
    ]
