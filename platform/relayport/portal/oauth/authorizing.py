"""Checks an authorization request, and answers it with a code or an error."""

import re
from typing import Any
from urllib.parse import urlencode

from django.utils.translation import gettext as _
from oauthlib import oauth2

from relayport.portal.oauth import clients, redirects
from relayport.portal.oauth.grants import give_grant
from relayport.portal.oauth.metadata import SCOPES, InvalidTarget, slug_in
from relayport.portal.oauth.parameters import oauth_request
from relayport_tenants.models import Member
from relayport_tenants.secrets import new_secret

# Clients add it to ask for a refresh token, which every grant has.
OFFLINE_ACCESS = "offline_access"

_S256_CHALLENGE = re.compile(r"[\w-]{43}", re.ASCII)


class _Validator(oauth2.RequestValidator):
    def __init__(self, address: str) -> None:
        self._address = address

    def validate_client_id(self, client_id: str, request: Any, *args: Any, **kwargs: Any) -> bool:
        if clients.is_document_url(client_id):
            request.client = clients.fetch_client(client_id, self._address)
        else:
            request.client = clients.registered(client_id).first()
        if request.client is None:
            raise oauth2.FatalClientError(
                _("This client is not registered. Remove the connector from it, and add it again.")
            )
        return True

    def validate_redirect_uri(
        self, client_id: str, redirect_uri: str, request: Any, *args: Any, **kwargs: Any
    ) -> bool:
        return redirects.is_registered(redirect_uri, request.client.redirect_uris)

    def get_default_redirect_uri(
        self, client_id: str, request: Any, *args: Any, **kwargs: Any
    ) -> Any:
        first, *others = request.client.redirect_uris
        return None if others else first

    def validate_response_type(
        self, client_id: str, response_type: str, *args: Any, **kwargs: Any
    ) -> bool:
        if response_type != "code":
            raise oauth2.UnsupportedResponseTypeError
        return True

    def get_default_scopes(self, client_id: str, request: Any, *args: Any, **kwargs: Any) -> Any:
        return SCOPES

    def validate_scopes(
        self, client_id: str, scopes: Any, client: Any, request: Any, *args: Any, **kwargs: Any
    ) -> bool:
        request.scopes = sorted(set(scopes) - {OFFLINE_ACCESS, ""}) or SCOPES
        return set(request.scopes) <= set(SCOPES)


class Authorization:
    """One request to /oauth/authorize. A `FatalClientError` must not be sent to the client."""

    def __init__(self, query: str, issuer: str) -> None:
        self.request: Any = oauth_request(query)
        self._issuer = issuer

    def check(self, address: str) -> str:
        """Return the tenant's slug, or raise an `OAuth2Error` or `RateLimited`."""
        request = self.request
        unregistered = oauth2.InvalidRequestFatalError(
            _("The client has not registered the address to which it wants you sent.")
        )
        # Before oauthlib's own pattern for URIs, which is slow on long ones.
        if request.redirect_uri and not redirects.is_acceptable(request.redirect_uri):
            raise unregistered
        grant_type = oauth2.AuthorizationCodeGrant(_Validator(address))
        try:
            grant_type.validate_authorization_request(request)
        except (oauth2.MismatchingRedirectURIError, oauth2.MissingRedirectURIError):
            raise unregistered from None
        # oauthlib would accept `plain`, and takes it for the default.
        if request.code_challenge_method != "S256" or not _S256_CHALLENGE.fullmatch(
            request.code_challenge or ""
        ):
            raise oauth2.InvalidRequestError("A code_challenge of the method S256 is required.")
        if not (slug := slug_in(request.resource, self._issuer)):
            raise InvalidTarget("resource must be the URL of a tenant's MCP endpoint.")
        return slug

    def allow(self, member: Member) -> str:
        """Record the consent, and return the address to which the browser takes the code."""
        request, code = self.request, new_secret("rpa")
        clients.keep_registered(request.client_id)
        give_grant(
            member,
            client_id=request.client_id,
            client_name=request.client.name,
            scopes=request.scopes,
            redirect_uri=request.redirect_uri,
            code=code,
            code_challenge=request.code_challenge,
        )
        return self._location(code=code)

    def refuse(self, error: oauth2.OAuth2Error) -> str:
        return self._location(error=error.error, error_description=error.description)

    def _location(self, **answer: str | None) -> str:
        answer |= {"state": self.request.state, "iss": self._issuer}
        query = urlencode({name: value for name, value in answer.items() if value})
        uri = self.request.redirect_uri
        return f"{uri}{'&' if '?' in uri else '?'}{query}"
