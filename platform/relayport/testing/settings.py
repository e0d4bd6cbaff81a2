"""Settings for testing toolsets that have no Django project. See `standalone.py`."""

import secrets

from cryptography.fernet import Fernet

from relayport.local.addresses import postgres_url
from relayport.local.processes import free_port
from relayport.settings.offline import *  # noqa: F403
from relayport.settings.services import database

RELAYPORT_ENCRYPTION_KEYS = [Fernet.generate_key().decode()]
RELAYPORT_AUDIT_KEY = Fernet.generate_key().decode()
DATABASES = {"default": database(postgres_url(free_port(), secrets.token_hex()))}
REDIS_URL = ""
