"""Settings for commands that need no database and no secrets."""

from importlib.resources import files

from django.core.management.utils import get_random_secret_key

from relayport.server_extra import missing_modules
from relayport.settings.base import *  # noqa: F403
from relayport.settings.base import INSTALLED_APPS
from relayport.settings.sign_in import SIGN_IN_APPS

# Nobody needs a web server to verify an audit export or to test an endpoint.
if missing_modules():
    INSTALLED_APPS = [app for app in INSTALLED_APPS if app not in SIGN_IN_APPS]

SECRET_KEY = get_random_secret_key()
DATABASES = {"default": {"ENGINE": "django.db.backends.dummy"}}
CELERY_BROKER_URL = "memory://"
# For `makemessages`: our apps share one catalogue, in the app that every project installs.
LOCALE_PATHS = [str(files("relayport_tenants") / "locale")]
