"""Settings of the test process. `tests/fixtures/services.py` starts the services named here."""

import os
import pkgutil
import secrets
from pathlib import Path

from cryptography.fernet import Fernet

from relayport.local.postgres import postgres_url
from relayport.local.processes import free_port
from relayport.local.redis import redis_url
from relayport.settings.base import *  # noqa: F403
from relayport.settings.base import INSTALLED_APPS
from relayport.settings.services import database

INSTALLED_APPS = [*INSTALLED_APPS, "tests.platform.sdk.desk"]
SECRET_KEY = secrets.token_urlsafe(50)
RELAYPORT_ENCRYPTION_KEYS = [Fernet.generate_key().decode()]
RELAYPORT_AUDIT_KEY = Fernet.generate_key().decode()
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
ALLOWED_HOSTS = ["testserver", "localhost", "127.0.0.1"]

# Set this to run the suite on another Postgres, or behind PgBouncer.
EXTERNAL_DATABASE_URL = os.environ.get("RELAYPORT_TEST_DATABASE_URL")
DATABASES = {
    "default": database(EXTERNAL_DATABASE_URL or postgres_url(free_port(), secrets.token_hex()))
}
REDIS_URL = CELERY_BROKER_URL = redis_url(free_port(), secrets.token_hex())

RELAYPORT_TOOLSETS = [
    "relayport_erp.toolsets",
    *(
        f"tests.toolsets.{module.name}"
        for module in pkgutil.iter_modules([str(Path(__file__).parent / "toolsets")])
    ),
]
WHITENOISE_AUTOREFRESH = True  # Otherwise every test client lists all static files first.
