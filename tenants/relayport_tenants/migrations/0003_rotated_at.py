from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def mark_rotated(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Until this column, only the audit log knew which tokens have a successor."""
    database = schema_editor.connection.alias
    tokens = apps.get_model("relayport_tenants", "Token").objects.using(database)
    entries = apps.get_model("relayport_audit", "AuditEntry").objects.using(database)
    rotations = entries.filter(kind="staff", tool="token.rotate").order_by("at")
    for record_id, at in rotations.values_list("record_id", "at"):
        if record_id.isdecimal():
            tokens.filter(pk=record_id, rotated_at=None).update(rotated_at=at)


class Migration(migrations.Migration):
    dependencies = [
        ("relayport_tenants", "0002_page_characters"),
        ("relayport_audit", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="token",
            name="rotated_at",
            field=models.DateTimeField(
                blank=True, editable=False, null=True, verbose_name="rotated"
            ),
        ),
        migrations.RunPython(mark_rotated, migrations.RunPython.noop),
    ]
