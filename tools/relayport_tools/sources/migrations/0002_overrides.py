from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("relayport_sources", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="source",
            name="prefix",
            field=models.CharField(blank=True, max_length=20, verbose_name="prefix"),
        ),
        migrations.AddField(
            model_name="source",
            name="fails_when",
            field=models.TextField(blank=True, max_length=2000, verbose_name="fails when"),
        ),
        migrations.AddField(
            model_name="source",
            name="record_id",
            field=models.TextField(blank=True, max_length=2000, verbose_name="record id"),
        ),
        migrations.AddField(
            model_name="source",
            name="sensitive",
            field=ArrayField(
                base_field=models.TextField(),
                blank=True,
                default=list,
                verbose_name="sensitive fields",
            ),
        ),
        migrations.AddField(
            model_name="source",
            name="not_sensitive",
            field=ArrayField(
                base_field=models.TextField(),
                blank=True,
                default=list,
                verbose_name="fields that are not sensitive",
            ),
        ),
        migrations.AddField(
            model_name="source",
            name="paging",
            field=models.JSONField(blank=True, default=str, verbose_name="paging"),
        ),
        migrations.AddField(
            model_name="source",
            name="resend_seconds",
            field=models.PositiveIntegerField(
                blank=True, null=True, verbose_name="seconds to resend in"
            ),
        ),
        migrations.AddField(
            model_name="sourcetool",
            name="prefix",
            field=models.CharField(blank=True, max_length=20, verbose_name="prefix"),
        ),
        migrations.AddField(
            model_name="sourcetool",
            name="fails_when",
            field=models.TextField(blank=True, max_length=2000, verbose_name="fails when"),
        ),
        migrations.AddField(
            model_name="sourcetool",
            name="record_id",
            field=models.TextField(blank=True, max_length=2000, verbose_name="record id"),
        ),
        migrations.AddField(
            model_name="sourcetool",
            name="sensitive",
            field=ArrayField(
                base_field=models.TextField(),
                blank=True,
                default=list,
                verbose_name="sensitive fields",
            ),
        ),
        migrations.AddField(
            model_name="sourcetool",
            name="not_sensitive",
            field=ArrayField(
                base_field=models.TextField(),
                blank=True,
                default=list,
                verbose_name="fields that are not sensitive",
            ),
        ),
        migrations.AddField(
            model_name="sourcetool",
            name="paging",
            field=models.JSONField(blank=True, default=str, verbose_name="paging"),
        ),
        migrations.AddField(
            model_name="sourcetool",
            name="resend_seconds",
            field=models.PositiveIntegerField(
                blank=True, null=True, verbose_name="seconds to resend in"
            ),
        ),
    ]
