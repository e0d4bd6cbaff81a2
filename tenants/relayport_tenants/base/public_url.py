from django.conf import settings

from relayport_tenants.base.conf import PUBLIC_URL


def absolute_url(path: str) -> str:
    """For a path from `reverse`. It needs no request, so no Host header can steer a mailed link."""
    if public := PUBLIC_URL.value.rstrip("/"):
        return public + path
    hosts = [host.lstrip(".") for host in settings.ALLOWED_HOSTS if host != "*"]
    return f"https://{hosts[0]}{path}" if hosts else f"http://localhost{path}"
