"""What every way of running Relayport shares. Holds no secrets and no service addresses."""

import environ

from relayport import APPS
from relayport.settings.console import *  # noqa: F403
from relayport.settings.console import CONSOLE_APPS, CONSOLE_MIDDLEWARE

env = environ.Env()

INSTALLED_APPS = ["relayport", *APPS, "relayport_erp", *CONSOLE_APPS]
MIDDLEWARE = ["django.middleware.security.SecurityMiddleware", *CONSOLE_MIDDLEWARE]
ROOT_URLCONF = "relayport.site_urls"
STATIC_URL = "/static/"

TIME_ZONE = env.str("TIME_ZONE", "UTC")
LANGUAGE_CODE = "en"
LANGUAGES = [
    ("en", "English"),
    ("zh-hans", "简体中文"),
    ("zh-hant", "繁體中文"),
    ("id", "Bahasa Indonesia"),
]

RELAYPORT_TOOLSETS = env.list("RELAYPORT_TOOLSETS", default=["relayport_erp.toolsets"])

# A message is only a wake-up: the sweeper sends another for whatever is still due.
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_PUBLISH_RETRY = False
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
