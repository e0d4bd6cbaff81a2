from functools import cached_property
from typing import Any

from django.http import HttpResponse, HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from rest_framework.decorators import action
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from relayport.console.access import Can
from relayport.console.api import ApiView, ApiViewSet, extend_schema
from relayport.console.audit import serializers as shapes
from relayport.console.audit.api import JSON_LINES
from relayport.console.audit.erasing import erase_person, other_chains, what_stays
from relayport.console.audit.reading import ReadsLog, chain_download, find_chain
from relayport.console.audit.seal_filters import SealFilters
from relayport_tenants.audit.erasure import expire_older_than
from relayport_tenants.audit.inspection import check_or_schedule
from relayport_tenants.audit.keys import public_keys_pem
from relayport_tenants.audit.models import Chain
from relayport_tenants.audit.sealing import open_chain


class Seals(ReadsLog, ListModelMixin, RetrieveModelMixin, ApiViewSet):
    """Every chain: one for each tenant, deleted ones too, and one for staff changes."""

    queryset = Chain.objects.all()
    serializer_class = shapes.SealSerializer
    filterset_class = SealFilters
    lookup_value_converter = "uuid"

    @extend_schema(responses=JSON_LINES)
    @action(detail=True, needs=Can.EXPORT_AUDIT)
    def export(self, request: Request, **route: Any) -> HttpResponseBase:
        """The whole chain as JSON Lines. The export is logged."""
        return chain_download(self.staff, self.get_object())

    @extend_schema(responses={(200, "application/x-pem-file"): OpenApiTypes.STR})
    @action(detail=False, url_path="public-key")
    def public_key(self, request: Request) -> HttpResponse:
        """What `relayport audit verify --public-key` reads."""
        return HttpResponse(public_keys_pem(), "application/x-pem-file")


class ChainView(ReadsLog, ApiView):
    @cached_property
    def chain(self) -> Chain:
        if self.is_of_one_tenant:
            return open_chain(self.tenant)
        return find_chain(self.access, self.kwargs["pk"])

    def removed(self, entries: int) -> Response:
        return Response({"entries": entries, "fault": self.chain.fault})


class Check(ChainView):
    needs = Can.EXPORT_AUDIT

    @extend_schema(request=None, responses=dict.fromkeys((200, 202), shapes.SealSerializer))
    def post(self, request: Request, **route: Any) -> Response:
        """Verify the stored chain. A long one is checked in the background, and answers 202."""
        status = 200 if check_or_schedule(self.chain) else 202
        return Response(shapes.SealSerializer(self.chain).data, status)


class Erase(ChainView):
    needs = Can.ERASE
    serializer_class = shapes.EraseSerializer

    @extend_schema(responses=shapes.ErasedSerializer)
    def post(self, request: Request, **route: Any) -> Response:
        """Erase a person's details from the log, stored results, jobs and events, for good."""
        asked = self.body()
        erased = {
            "entries": erase_person(self.staff, self.chain, **asked),
            "fault": self.chain.fault,
            "stays": what_stays(),
            "other_chains": other_chains(self.chain, asked["actor_id"], self.access.tenant_ids),
        }
        return Response(shapes.ErasedSerializer(erased).data)


class Expire(ChainView):
    needs = Can.ERASE
    serializer_class = shapes.ExpireSerializer

    @extend_schema(responses=shapes.RemovedSerializer)
    def post(self, request: Request, **route: Any) -> Response:
        """Delete old entries now, for good. It stops at an entry that fails its seal."""
        chain, days = self.chain, self.body()["older_than_days"]
        return self.removed(expire_older_than(self.staff, chain, days))
