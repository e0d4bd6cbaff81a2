"""The WSGI application of a stand-alone deployment."""

import os

import django

from relayport.database.pool import use_connection_pool
from relayport.handlers import Application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "relayport.settings.production")
django.setup(set_prefix=False)
use_connection_pool()

application = Application()
