from typing import Any

from django.conf import settings
from django.contrib.auth import get_user_model
from django.db import migrations, models


def find_owners(apps: Any, schema_editor: Any) -> None:
    """A key belongs to whoever issued it, or to the owner of the key that did.

    One whose issuer has already left gets no owner, so that no key stops at the upgrade.
    """
    database = schema_editor.connection.alias
    keys = apps.get_model("relayport_console", "ApiKey").objects.using(database)
    if not keys.exists():
        return
    members = apps.get_model("relayport_console", "StaffMember").objects.using(database)
    users = apps.get_model(settings.AUTH_USER_MODEL)
    is_staff = models.Q(pk__in=members.values("user"))
    if any(field.name == "is_superuser" for field in users._meta.fields):
        is_staff |= models.Q(is_superuser=True)
    owners: dict[Any, Any] = {
        ("admin", str(getattr(user, get_user_model().USERNAME_FIELD))): user.pk
        for user in users._base_manager.using(database).filter(is_staff)
        if getattr(user, "is_active", True)
    }
    entries = apps.get_model("relayport_audit", "AuditEntry").objects.using(database)
    issues = entries.filter(kind="staff", tool="api_key.issue")
    issuers = {
        record_id: (transport, actor_id.removeprefix("staff:"))
        for record_id, transport, actor_id in issues.values_list(
            "record_id", "transport", "actor_id"
        )
    }
    for key in keys.order_by("pk"):
        owner = owners["api", f"{key.name} ({key.hint})"] = owners.get(issuers.get(str(key.pk)))
        keys.filter(pk=key.pk).update(owner=owner)


class Migration(migrations.Migration):
    dependencies = [
        ("relayport_console", "0003_owners_and_cutoffs"),
        ("relayport_audit", "0001_initial"),
    ]

    operations = [migrations.RunPython(find_owners, migrations.RunPython.noop)]
