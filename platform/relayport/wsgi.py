"""The WSGI application of a stand-alone deployment."""

import os

import django
from django.utils.module_loading import import_string

from relayport.server.database.pool import use_connection_pool

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "relayport.settings.production")
django.setup(set_prefix=False)
use_connection_pool()

# Imported only now, since it needs the models.
application = import_string("relayport.server.handlers.Application")()
