from django.db import migrations

from relayport.sdk import TenantOwned


class Migration(migrations.Migration):
    dependencies = [("desk", "0001_initial")]

    operations = [
        TenantOwned("Company", "id", holds="external_id"),
        TenantOwned("Label", "company", holds="external_id"),
        TenantOwned("Ticket", "company", holds="external_id"),
        TenantOwned("Ticket_labels", "ticket", holds="parent"),
        TenantOwned("Comment", "ticket", holds="parent"),
    ]
