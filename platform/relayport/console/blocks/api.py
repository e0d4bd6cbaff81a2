from typing import Any

from rest_framework import serializers
from rest_framework.mixins import ListModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from relayport.console.access import Can
from relayport.console.api import ApiViewSet
from relayport.console.blocks.filters import BlockFilters
from relayport.members import block_person
from relayport_tenants.members.blocking import is_erased, unblock_actor
from relayport_tenants.models import BlockedActor


class BlockSerializer(serializers.ModelSerializer[BlockedActor]):
    erased = serializers.SerializerMethodField(help_text="If so, `actor_id` is a hash of the id.")

    class Meta:
        model = BlockedActor
        fields = ("id", "actor_id", "reason", "created_at", "erased")

    def get_erased(self, block: BlockedActor) -> bool:
        return is_erased(block)


class Blocks(ListModelMixin, ApiViewSet):
    """People who may no longer act in this tenant, whatever the token."""

    queryset = BlockedActor.objects.all()
    serializer_class = BlockSerializer
    filterset_class = BlockFilters
    needs_to_change = Can.OPERATE

    def create(self, request: Request, **kwargs: Any) -> Response:
        block = block_person(self.staff, self.tenant, **self.body())
        return Response(BlockSerializer(block).data, 201)

    def destroy(self, request: Request, **kwargs: Any) -> Response:
        unblock_actor(self.staff, self.get_object())
        return Response(status=204)
