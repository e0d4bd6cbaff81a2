"""The WSGI application of a stand-alone deployment."""

import os

import django

from relayport.server.database.pool import use_connection_pool

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "relayport.settings.production")
django.setup(set_prefix=False)
use_connection_pool()

# Imported only now, since it needs the models.
from relayport.server.handlers import Application  # noqa: E402

application = Application()
