"""Where an OpenAPI document says that its API is served, and how to sign in to it."""

from contextlib import suppress
from typing import Any
from urllib.parse import urljoin, urlsplit

from relayport_tools.sources.naming import prose
from relayport_tools.sources.openapi.requests import PLACEHOLDER
from relayport_tools.sources.operations import SecurityScheme, Unusable
from relayport_tools.sources.parsing import as_dict, as_list, as_text
from relayport_tools.sources.schemas.references import References


def base_url(document: dict[str, Any], fetched_from: str) -> str:
    if "swagger" in document:
        address = "/" + as_text(document.get("basePath")).lstrip("/")
        if host := as_text(document.get("host")):
            schemes = as_list(document.get("schemes")) or [urlsplit(fetched_from).scheme or "https"]
            address = f"{'https' if 'https' in schemes else 'http'}://{host}{address}"
    else:
        holders = [document, *map(as_dict, as_dict(document.get("paths")).values())]
        server = as_dict(
            next((each for holder in holders for each in as_list(holder.get("servers"))), None)
        )
        variables = as_dict(server.get("variables"))
        address = PLACEHOLDER.sub(
            lambda match: as_text(as_dict(variables.get(match[1])).get("default", match[0])),
            as_text(server.get("url")) or "/",
        )
    with suppress(ValueError):
        return prose(urljoin(fetched_from, address).rstrip("/"), 2000)
    return ""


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
