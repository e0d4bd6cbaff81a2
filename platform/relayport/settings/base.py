"""What every way of running Relayport shares. Holds no secrets and no service addresses."""

import environ

from relayport import APPS, POSTGRES_APP
from relayport.settings.console import *  # noqa: F403
from relayport.settings.console import CONSOLE_APPS, CONSOLE_MIDDLEWARE
from relayport.settings.mail import NO_MAIL, mail_settings

env = environ.Env()


def env_list(name: str, default: str = "") -> list[str]:
    return env.str(name, default).replace(",", " ").split()


# The Django apps that hold the models of a vendor's toolsets.
VENDOR_APPS = env_list("RELAYPORT_APPS")
RELAYPORT_TOOLSETS = env_list("RELAYPORT_TOOLSETS", "relayport_erp.toolsets")

INSTALLED_APPS = ["relayport", *APPS, "relayport_erp", *VENDOR_APPS, *CONSOLE_APPS, POSTGRES_APP]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    *CONSOLE_MIDDLEWARE,
]
ROOT_URLCONF = "relayport.server.urls"
STATIC_URL = "/static/"
# Straight from the installed apps, so that nobody has to run collectstatic.
WHITENOISE_USE_FINDERS = True

TIME_ZONE = env.str("TIME_ZONE", "UTC")
LANGUAGE_CODE = "en"
LANGUAGES = [
    ("en", "English"),
    ("zh-hans", "简体中文"),
    ("zh-hant", "繁體中文"),
    ("id", "Bahasa Indonesia"),
]

vars().update(mail_settings(NO_MAIL))

# A message is only a wake-up: the sweeper sends another for whatever is still due.
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_PUBLISH_RETRY = False
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_BROKER_CHANNEL_ERROR_RETRY = True
CELERY_BROKER_TRANSPORT_OPTIONS = {"socket_connect_timeout": 3, "socket_keepalive": True}
# Touches only tasks that acknowledge late, and none does; left off, Celery warns at each reconnect.
CELERY_WORKER_CANCEL_LONG_RUNNING_TASKS_ON_CONNECTION_LOSS = True
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_WORKER_REDIRECT_STDOUTS = False
