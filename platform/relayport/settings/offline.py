"""Settings for commands that need no database and no secrets."""

from importlib.resources import files

from django.core.management.utils import get_random_secret_key

from relayport.settings.base import *  # noqa: F403

SECRET_KEY = get_random_secret_key()
DATABASES = {"default": {"ENGINE": "django.db.backends.dummy"}}
CELERY_BROKER_URL = "memory://"
# For `makemessages`: our apps share one catalogue, in the app that every project installs.
LOCALE_PATHS = [str(files("relayport_tenants") / "locale")]
