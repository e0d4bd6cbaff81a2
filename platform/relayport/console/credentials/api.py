from typing import Any

from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from relayport.console.access import Can
from relayport.console.api import ApiViewSet, extend_schema
from relayport.console.credentials.filters import ClientFilters, TokenFilters
from relayport.console.credentials.rotation import OverlapSerializer, overlap
from relayport.console.credentials.token_states import (
    issued_tokens,
    validate_expiry,
)
from relayport_tenants.credentials import clients, tokens
from relayport_tenants.models import Credential, OAuthClient, Token

SHARED_FIELDS = ("id", *Credential.TERMS, "created_at", "revoked_at")


class TokenSerializer(serializers.ModelSerializer[Token]):
    tenant = serializers.CharField(source="tenant.slug", read_only=True)
    live = serializers.BooleanField(source="is_live", read_only=True)

    class Meta:
        model = Token
        fields = (
            *SHARED_FIELDS,
            "tenant",
            "hint",
            "expires_at",
            "last_used_at",
            "rotated_at",
            "live",
        )
        extra_kwargs = {"expires_at": {"validators": [validate_expiry]}}


class IssuedTokenSerializer(TokenSerializer):
    token = serializers.CharField(read_only=True, help_text="Shown only this once.")

    class Meta:
        model = Token
        fields = (*TokenSerializer.Meta.fields, "token")


class ClientSerializer(serializers.ModelSerializer[OAuthClient]):
    class Meta:
        model = OAuthClient
        fields = (*SHARED_FIELDS, "client_id", "previous_secret_expires_at")


class IssuedClientSerializer(ClientSerializer):
    client_secret = serializers.CharField(read_only=True, help_text="Shown only this once.")

    class Meta:
        model = OAuthClient
        fields = (*ClientSerializer.Meta.fields, "client_secret")


def with_token(issued: tokens.IssuedToken) -> Response:
    return Response(TokenSerializer(issued.token).data | {"token": issued.secret}, 201)


def with_secret(issued: clients.IssuedClient) -> Response:
    return Response(ClientSerializer(issued.client).data | {"client_secret": issued.secret}, 201)


class AllTokens(ListModelMixin, ApiViewSet):
    """The tokens of all visible tenants."""

    queryset = issued_tokens().select_related("tenant")
    serializer_class = TokenSerializer
    filterset_class = TokenFilters


class Tokens(RetrieveModelMixin, AllTokens):
    """A change holds from the next call. Only a hash of each token is stored."""

    needs_to_change = Can.MANAGE_SECRETS

    @extend_schema(responses={201: IssuedTokenSerializer})
    def create(self, request: Request, **kwargs: Any) -> Response:
        return with_token(tokens.issue_token(self.staff, self.tenant, **self.body()))

    def partial_update(self, request: Request, **kwargs: Any) -> Response:
        token = tokens.update_token(self.staff, self.get_object(), **self.body())
        return Response(TokenSerializer(token).data)

    @extend_schema(request=OverlapSerializer, responses={201: IssuedTokenSerializer})
    @action(["post"], detail=True)
    def rotate(self, request: Request, **kwargs: Any) -> Response:
        """Issue a successor on the same terms, with a new id."""
        return with_token(tokens.rotate_token(self.staff, self.get_object(), overlap(self)))

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def revoke(self, request: Request, **kwargs: Any) -> Response:
        """End it at once."""
        return Response(TokenSerializer(tokens.revoke_token(self.staff, self.get_object())).data)


class Clients(ListModelMixin, RetrieveModelMixin, ApiViewSet):
    """OAuth 2 clients, which get short-lived tokens at `/oauth/token`."""

    queryset = OAuthClient.objects.all()
    serializer_class = ClientSerializer
    filterset_class = ClientFilters
    needs_to_change = Can.MANAGE_SECRETS

    @extend_schema(responses={201: IssuedClientSerializer})
    def create(self, request: Request, **kwargs: Any) -> Response:
        return with_secret(clients.create_client(self.staff, self.tenant, **self.body()))

    def partial_update(self, request: Request, **kwargs: Any) -> Response:
        client = clients.update_client(self.staff, self.get_object(), **self.body())
        return Response(ClientSerializer(client).data)

    @extend_schema(request=OverlapSerializer, responses={201: IssuedClientSerializer})
    @action(["post"], detail=True)
    def rotate(self, request: Request, **kwargs: Any) -> Response:
        """Make a new secret for the same client id. With no overlap, its tokens end too."""
        client = self.get_object()
        return with_secret(clients.rotate_client_secret(self.staff, client, overlap(self)))

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def revoke(self, request: Request, **kwargs: Any) -> Response:
        """End the client and its tokens at once."""
        return Response(ClientSerializer(clients.revoke_client(self.staff, self.get_object())).data)
