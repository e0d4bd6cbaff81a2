"""The Celery app of a stand-alone deployment. A host project uses its own."""

from celery import Celery

app = Celery("relayport")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
# Otherwise only the importing thread would publish through this app.
app.set_default()
