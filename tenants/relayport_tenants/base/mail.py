from django.conf import settings

UNDELIVERED = (
    "django.core.mail.backends.console.EmailBackend",
    "django.core.mail.backends.dummy.EmailBackend",
)


def can_send_mail() -> bool:
    """Whether a mail server is configured. Django's unconfigured default counts as none."""
    if settings.is_overridden("MAILERS"):
        mailer = settings.MAILERS.get("default")  # type: ignore[misc, unused-ignore]
        return mailer is not None and mailer.get("BACKEND") not in UNDELIVERED
    is_configured = any(map(settings.is_overridden, ("EMAIL_BACKEND", "EMAIL_HOST", "EMAIL_PORT")))
    return is_configured and settings.EMAIL_BACKEND not in UNDELIVERED
