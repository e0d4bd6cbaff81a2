from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("relayport_tenants", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name=model_name,
            name="page_characters",
            field=models.PositiveIntegerField(
                db_default=12000,
                default=12000,
                help_text="How much of a result the caller's AI reads. Pages are cut to fit.",
                validators=[MinValueValidator(1), MaxValueValidator(100000)],
                verbose_name="characters a page",
            ),
        )
        for model_name in ("oauthclient", "token")
    ]
