"""Settings from the environment. There are no default secrets."""

from urllib.parse import urlsplit

from relayport.server_extra import require_server_extra
from relayport.settings.base import *  # noqa: F403
from relayport.settings.base import CELERY_BROKER_TRANSPORT_OPTIONS, env, env_list
from relayport.settings.mail import admins, mail_settings
from relayport.settings.requirements import refuse_unfit_environment
from relayport.settings.services import broker, database

require_server_extra()
refuse_unfit_environment()

SECRET_KEY = env.str("SECRET_KEY")
SECRET_KEY_FALLBACKS = env_list("SECRET_KEY_FALLBACKS")
RELAYPORT_ENCRYPTION_KEYS = env_list("RELAYPORT_ENCRYPTION_KEYS")
RELAYPORT_AUDIT_KEY = env.str("RELAYPORT_AUDIT_KEY")

DATABASES = {"default": database(env.str("DATABASE_URL"))}
REDIS_URL = env.str("REDIS_URL")
CELERY_BROKER_URL, CELERY_BROKER_USE_SSL, _transport_options = broker(REDIS_URL)
CELERY_BROKER_TRANSPORT_OPTIONS = CELERY_BROKER_TRANSPORT_OPTIONS | _transport_options

RELAYPORT_PUBLIC_URL = env.str("RELAYPORT_PUBLIC_URL", "").rstrip("/")
_public = urlsplit(RELAYPORT_PUBLIC_URL)
ALLOWED_HOSTS = env_list("ALLOWED_HOSTS") or [_public.hostname]
CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"] if RELAYPORT_PUBLIC_URL else []

# TLS ends at a proxy, which must set X-Forwarded-Proto. An http:// public URL turns all this off.
_tls = _public.scheme != "http"
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if _tls else None
SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _tls
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if _tls else 0
# These bind other sites of the domain and are slow to undo, so they are the operator's choice.
SECURE_HSTS_INCLUDE_SUBDOMAINS = env.bool("RELAYPORT_HSTS_INCLUDE_SUBDOMAINS", False)
SECURE_HSTS_PRELOAD = env.bool("RELAYPORT_HSTS_PRELOAD", False)
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

# Alerts, such as an event endpoint that was switched off, are mailed to ADMINS.
ADMINS = admins(env_list("ADMINS"))
SERVER_EMAIL = DEFAULT_FROM_EMAIL = env.str("EMAIL_FROM", f"relayport@{ALLOWED_HOSTS[0]}")
if _email_url := env.str("EMAIL_URL", ""):
    vars().update(mail_settings(_email_url))
else:
    SILENCED_SYSTEM_CHECKS.append("mail.E001")  # Mail is optional.

LOGGING_CONFIG = "relayport.server.logs.configure"
LOGGING = {
    "level": env.str("RELAYPORT_LOG_LEVEL", "INFO").upper(),
    "format": env.str("RELAYPORT_LOG_FORMAT", "json").lower(),
}
