"""Where an OpenAPI document says that its API is served, and how to sign in to it."""

from contextlib import suppress
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

from django.utils.translation import gettext as _

from relayport_tools.sources.openapi.paths import METHODS
from relayport_tools.sources.openapi.requests import PLACEHOLDER
from relayport_tools.sources.operations import OwnServer, SecurityScheme, Unusable
from relayport_tools.sources.reading.naming import prose
from relayport_tools.sources.reading.parsing import as_dict, as_list, as_text
from relayport_tools.sources.schemas.references import References

_MAX_SERVERS = 20  # Only this many servers from each list are compared.


def base_url(document: dict[str, Any], fetched_from: str) -> str:
    if "swagger" in document:
        address = "/" + as_text(document.get("basePath")).lstrip("/")
        if host := as_text(document.get("host")):
            schemes = as_list(document.get("schemes")) or [urlsplit(fetched_from).scheme or "https"]
            address = f"{'https' if 'https' in schemes else 'http'}://{host}{address}"
    else:
        address = next(iter(_shared_addresses(document)), "/")
    with suppress(ValueError):
        return prose(urljoin(fetched_from, address).rstrip("/"), 2000)
    return ""


def _shared_addresses(document: dict[str, Any]) -> list[str]:
    """The document's servers. Where it names none, its paths or all of its operations may."""
    if addresses := _addresses(document):
        return addresses
    items = [as_dict(item) for item in as_dict(document.get("paths")).values()]
    if addresses := next(filter(None, map(_addresses, items)), []):
        return addresses
    own = [
        _addresses(as_dict(item[key])) for item in items for key in item if key.upper() in METHODS
    ]
    return own[0] if own and all(own) else []


def _addresses(holder: dict[str, Any]) -> list[str]:
    return [_address(as_dict(server)) for server in as_list(holder.get("servers"))]


def _address(server: dict[str, Any]) -> str:
    variables = as_dict(server.get("variables"))
    return PLACEHOLDER.sub(
        lambda match: as_text(as_dict(variables.get(match[1])).get("default", match[0])),
        as_text(server.get("url")) or "/",
    )


class Servers:
    """Compares an operation's own `servers` with those of its document."""

    def __init__(self, document: dict[str, Any], fetched_from: str) -> None:
        self.fetched_from = fetched_from
        self.shared = _shared_addresses(document) or [base_url(document, fetched_from)]

    def own(self, operation: dict[str, Any], item: dict[str, Any]) -> OwnServer | None:
        """The operation's own server, or None if it uses the document's.

        It must be on the same host, because a connection has only one.
        """
        addresses = _addresses(operation) or _addresses(item)
        if not addresses or self.shared[0] in addresses:
            return None
        for shared in self.shared[:_MAX_SERVERS]:
            found = [
                each for own in addresses[:_MAX_SERVERS] if (each := self._beside(shared, own))
            ]
            if found:
                return None if any(each.path == each.instead_of for each in found) else found[0]
        raise Unusable(
            _("It is served at %(address)s, and a connection reaches only the API's own host.")
            % {"address": addresses[0]}
        )

    def _beside(self, shared: str, own: str) -> OwnServer | None:
        with suppress(ValueError):
            base = urljoin(self.fetched_from or "/", shared)
            # A relative address starts from the document's, if that is on the API's host.
            is_local = _host(self.fetched_from) == _host(base)
            address = urljoin((self.fetched_from or "/") if is_local else base, own)
            is_http = urlsplit(address).scheme in ("", "http", "https")
            if is_http and _host(address) == _host(base):
                return OwnServer(path=_path(address), instead_of=_path(base))
        return None


def _host(address: str) -> str:
    parts = urlsplit(address)
    return parts.netloc.lower().removesuffix(":80" if parts.scheme == "http" else ":443")


def _path(address: str) -> str:
    path = quote(urlsplit(address).path.strip("/"), safe="/%:@!$&'()*+,;=")
    return f"/{path}" if path else ""


def base_url_for(base_url: str, server: OwnServer) -> str:
    """A connection's base URL, changed as the operation's server differs from the document's.

    What comes before the difference stays, since it may name a proxy or the tenant's account.
    """
    parts = urlsplit(base_url)
    own, shared = server.path.split("/"), server.instead_of.split("/")
    common = max(count for count in range(len(own) + 1) if own[:count] == shared[:count])
    old, new = ("".join(f"/{each}" for each in steps[common:]) for steps in (shared, own))
    path = parts.path.rstrip("/")
    path = path.removesuffix(old) + new if path.endswith(old) else server.path
    return parts._replace(path=path).geturl()


def security_schemes(document: dict[str, Any], references: References) -> list[SecurityScheme]:
    declared = as_dict(document.get("components")).get("securitySchemes")
    schemes = []
    for name, scheme in as_dict(declared or document.get("securityDefinitions")).items():
        with suppress(Unusable):
            if found := _scheme(prose(name, 100), references.follow(scheme)):
                schemes.append(found)
    return schemes


def _scheme(name: str, scheme: dict[str, Any]) -> SecurityScheme | None:
    kind = as_text(
        scheme.get("scheme") if scheme.get("type") == "http" else scheme.get("type")
    ).lower()
    if kind == "basic":
        return SecurityScheme(name=name, kind="basic")
    if kind in ("bearer", "openidconnect"):
        return SecurityScheme(name=name, kind="bearer")
    if kind == "apikey" and scheme.get("in") in ("header", "query", "cookie"):
        parameter = prose(scheme.get("name"), 100)
        return SecurityScheme(name=name, kind="api_key", location=scheme["in"], parameter=parameter)
    if kind == "oauth2":
        flows = as_dict(scheme.get("flows"))
        flow = as_dict(
            flows.get("clientCredentials")
            or flows.get("authorizationCode")
            or next(iter(flows.values()), scheme)
        )
        scopes = tuple(prose(scope, 200) for scope in as_dict(flow.get("scopes")))
        return SecurityScheme(
            name=name, kind="oauth", token_url=prose(flow.get("tokenUrl"), 2000), scopes=scopes
        )
    return None
