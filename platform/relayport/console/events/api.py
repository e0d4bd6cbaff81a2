from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import inline_serializer
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from relayport.console.access import Can
from relayport.console.api import ApiViewSet, extend_schema
from relayport.console.credentials.rotation import OverlapSerializer, overlap
from relayport.console.events import filters, rows
from relayport.console.events import serializers as shapes
from relayport_events import endpoints, resending


def with_secret(made: endpoints.EndpointWithSecret) -> Response:
    return Response(shapes.EndpointSerializer(made.endpoint).data | {"secret": made.secret}, 201)


class AllEndpoints(ListModelMixin, ApiViewSet):
    """The event endpoints of all visible tenants."""

    queryset = rows.ENDPOINTS
    filterset_class = filters.EndpointFilters
    serializer_class = shapes.EndpointSerializer


class Endpoints(RetrieveModelMixin, AllEndpoints):
    """Where a tenant's events are sent."""

    needs_to_change = Can.MANAGE_SECRETS

    @extend_schema(responses={201: shapes.EndpointWithSecretSerializer})
    def create(self, request: Request, **route: Any) -> Response:
        return with_secret(endpoints.create_endpoint(self.staff, self.tenant, **self.body()))

    def partial_update(self, request: Request, **route: Any) -> Response:
        endpoint = endpoints.update_endpoint(self.staff, self.get_object(), **self.body())
        return Response(shapes.EndpointSerializer(endpoint).data)

    def destroy(self, request: Request, **route: Any) -> Response:
        """Its deliveries go with it; the events stay."""
        endpoints.delete_endpoint(self.staff, self.get_object())
        return Response(status=204)

    @extend_schema(request=OverlapSerializer, responses={201: shapes.EndpointWithSecretSerializer})
    @action(["post"], detail=True)
    def rotate(self, request: Request, **route: Any) -> Response:
        """Make a new signing secret. During the overlap, requests carry both signatures."""
        return with_secret(endpoints.rotate_secret(self.staff, self.get_object(), overlap(self)))

    @extend_schema(request=None, responses={202: shapes.DeliverySerializer})
    @action(["post"], detail=True, needs_to_change=Can.OPERATE)
    def test(self, request: Request, **route: Any) -> Response:
        """Send a `relayport.test` event to this endpoint alone."""
        delivery = resending.send_test_event(self.staff, self.get_object())
        delivery.refresh_from_db()
        return Response(shapes.DeliverySerializer(delivery).data, 202)

    @extend_schema(
        request=shapes.ReplaySerializer,
        responses={202: inline_serializer("Queued", {"queued": serializers.IntegerField()})},
    )
    @action(["post"], detail=True, needs_to_change=Can.OPERATE)
    def replay(self, request: Request, **route: Any) -> Response:
        """Send every event from `since` on or, without it, those held, failed or waiting."""
        terms = self.body(shapes.ReplaySerializer)
        return Response({"queued": resending.replay(self.staff, self.get_object(), **terms)}, 202)

    @extend_schema(
        request=None,
        responses=inline_serializer("Discarded", {"discarded": serializers.IntegerField()}),
    )
    @action(["post"], detail=True, needs_to_change=Can.OPERATE)
    def discard(self, request: Request, **route: Any) -> Response:
        """Give up on its held and failed deliveries."""
        return Response({"discarded": resending.discard_all(self.staff, self.get_object())})


class Deliveries(ListModelMixin, RetrieveModelMixin, ApiViewSet):
    """What was sent to one endpoint, newest first, with every attempt."""

    queryset = rows.DELIVERIES.defer("event__data_json")
    serializer_class = shapes.DeliverySerializer
    filterset_class = filters.DeliveryFilters
    tenant_field = "endpoint__tenant"
    needs_to_change = Can.OPERATE

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        endpoint = get_object_or_404(self.tenant.endpoints, pk=self.kwargs["endpoint_id"])
        return super().filter_queryset(queryset.filter(endpoint=endpoint))

    @extend_schema(request=None, responses={202: shapes.DeliverySerializer})
    @action(["post"], detail=True)
    def resend(self, request: Request, **route: Any) -> Response:
        """Send it again now, with the same id."""
        delivery = resending.resend(self.staff, self.get_object())
        return Response(shapes.DeliverySerializer(delivery).data, 202)

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def discard(self, request: Request, **route: Any) -> Response:
        """Give up on it, if it is held or has failed."""
        delivery = resending.discard(self.staff, self.get_object())
        return Response(shapes.DeliverySerializer(delivery).data)


class Events(ListModelMixin, RetrieveModelMixin, ApiViewSet):
    """A tenant's stored events, newest first."""

    queryset = rows.EVENTS
    filterset_class = filters.EventFilters
    serializer_class = shapes.EventSerializer
    lookup_field, lookup_url_kwarg, lookup_value_converter = "public_id", "id", "path"
