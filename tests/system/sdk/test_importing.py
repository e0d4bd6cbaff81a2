import subprocess
import sys

from tests.fixtures.deployment import clean_environment

IMPORT_IN_A_HOST = """
import sys, django, celery._state, relayport
from django.conf import settings
apps = relayport.with_apps(
    ["django.contrib.admin", "django.contrib.auth", "django.contrib.contenttypes"]
)
apps.remove("relayport.console")
settings.configure(INSTALLED_APPS=apps)
django.setup()
import relayport.sdk
assert not list(celery._state._get_active_apps()), "a Celery app was made"
assert "relayport.celery" not in sys.modules
assert "relayport.console" not in sys.modules
"""


def test_importing_the_sdk_makes_no_celery_app_and_needs_no_console():
    subprocess.run(
        [sys.executable, "-P", "-c", IMPORT_IN_A_HOST], env=clean_environment(), check=True
    )
