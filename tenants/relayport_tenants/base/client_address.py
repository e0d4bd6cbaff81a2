"""Where a request comes from, for every limit by address."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from django.http import HttpRequest

from relayport_tenants.base.conf import Setting

# How many proxies in front of us each add an address to X-Forwarded-For.
TRUSTED_PROXIES: Setting[int] = Setting("RELAYPORT_TRUSTED_PROXIES", 0)

UNKNOWN = "unknown"
# One subscriber is given a whole network of this size.
IPV6_PREFIX = 64

_WITH_PORT = re.compile(r"\[(.+)\](?::\d+)?|([^:]+):\d+")


def client_address(request: HttpRequest) -> str:
    """The address that the outermost trusted proxy saw, or else that of the connection.

    Proxies append to X-Forwarded-For, so it is read from the right. Whatever stands further left
    was written by the client.
    """
    address, proxies = None, TRUSTED_PROXIES.value
    if proxies > 0:
        hops = request.META.get("HTTP_X_FORWARDED_FOR", "").rsplit(",", proxies)
        if len(hops) >= proxies:
            address = _parse(hops[-proxies].strip())
    return str(address or _parse(request.META.get("REMOTE_ADDR") or "") or UNKNOWN)


def client_network(request: HttpRequest) -> str:
    """What to count by: an IPv4 address, or the network round an IPv6 one."""
    address = client_address(request)
    return str(ip_network((address, IPV6_PREFIX), strict=False)) if ":" in address else address


def _parse(text: str) -> IPv4Address | IPv6Address | None:
    if match := _WITH_PORT.fullmatch(text):
        text = match[1] or match[2]
    try:
        address = ip_address(text.partition("%")[0])
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
