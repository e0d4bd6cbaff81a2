from typing import Any

import django.contrib.postgres.fields
import django.db.models.deletion
from django.db import migrations, models

import relayport_tenants.secrets


def drop_leftover_key_names(apps: Any, schema_editor: Any) -> None:
    """They meant nothing on an OAuth connection, where they would name the token's header."""
    connections = apps.get_model("relayport_sources", "Connection").objects
    oauth = connections.filter(auth__in=["client_credentials", "refresh_token"])
    oauth.using(schema_editor.connection.alias).update(key_name="")


class Migration(migrations.Migration):
    dependencies = [
        ("relayport_sources", "0002_overrides"),
    ]

    operations = [
        migrations.AddField(
            model_name="connection",
            name="blocked_tools",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.TextField(),
                blank=True,
                db_default=[],
                default=list,
                size=None,
                verbose_name="blocked tools",
            ),
        ),
        migrations.AddField(
            model_name="connection",
            name="encrypted_token_parameters",
            field=relayport_tenants.secrets.CiphertextField(blank=True, db_default="", default=""),
        ),
        migrations.AddField(
            model_name="connection",
            name="refresh_fault_code",
            field=models.CharField(blank=True, db_default="", default="", max_length=32),
        ),
        migrations.AddField(
            model_name="connection",
            name="refresh_retry_after",
            field=models.PositiveIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="connection",
            name="status",
            field=models.CharField(
                choices=[
                    ("ok", "Working"),
                    ("untested", "Not tested"),
                    ("needs_reconnect", "Needs reconnecting"),
                ],
                db_default="untested",
                default="untested",
                max_length=16,
                verbose_name="status",
            ),
        ),
        migrations.AddField(
            model_name="connection",
            name="token_parameter_names",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.TextField(),
                blank=True,
                db_default=[],
                default=list,
                size=None,
                verbose_name="token parameters",
            ),
        ),
        migrations.CreateModel(
            name="RotatedToken",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("spent_hash", models.CharField(max_length=64)),
                ("encrypted_refresh_token", relayport_tenants.secrets.CiphertextField()),
                (
                    "connection",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rotated_tokens",
                        to="relayport_sources.connection",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "verbose_name_plural": "rotated refresh tokens",
            },
        ),
        migrations.RunPython(drop_leftover_key_names, migrations.RunPython.noop),
    ]
