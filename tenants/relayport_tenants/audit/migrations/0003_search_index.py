"""The tables start empty. The sweeper fills them, and search reads the rest from the log."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("relayport_audit", "0002_append_only")]

    operations = [
        migrations.AddIndex(
            model_name="auditentry",
            index=models.Index(
                condition=models.Q(kind="job") | models.Q(kind="staff", tool="write.settle"),
                fields=["call_id"],
                name="relayport_audit_ending",
            ),
        ),
        migrations.AddField(
            model_name="chain",
            name="indexed_through",
            field=models.BigIntegerField(db_default=0, default=0, editable=False),
        ),
        migrations.CreateModel(
            name="Person",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("tenant_id", models.BigIntegerField(db_index=True, null=True)),
                ("actor_id", models.TextField()),
                ("folded_id", models.TextField()),
                ("folded_name", models.TextField()),
                ("entries", models.BigIntegerField()),
                ("last_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Term",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "entry_id",
                        "digest",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "entry",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=models.DO_NOTHING,
                        related_name="terms",
                        to="relayport_audit.auditentry",
                    ),
                ),
                ("digest", models.BigIntegerField()),
                ("erasable", models.BooleanField()),
                ("counted_as", models.CharField(db_default="", max_length=32)),
                ("at", models.DateTimeField()),
                ("tenant_id", models.BigIntegerField(null=True)),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["digest", "at", "entry", "tenant_id"], name="relayport_audit_terms"
                    )
                ]
            },
        ),
    ]
