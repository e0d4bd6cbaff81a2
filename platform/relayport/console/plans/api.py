from typing import Any

from rest_framework import serializers
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from relayport.console.access import Can
from relayport.console.api import ApiViewSet
from relayport.console.plans.filters import PlanFilters
from relayport_tools.catalogue.plans import PLAN_FIELDS, create_plan, delete_plan, update_plan
from relayport_tools.models import Plan


class PlanSerializer(serializers.ModelSerializer[Plan]):
    class Meta:
        model = Plan
        fields = ("id", *PLAN_FIELDS)


class Plans(ListModelMixin, RetrieveModelMixin, ApiViewSet):
    """Named sets of tools. Put a tenant on one by setting the tenant's `plan`."""

    queryset = Plan.objects.all()
    serializer_class = PlanSerializer
    filterset_class = PlanFilters
    tenant_field = None
    needs_to_change = Can.MANAGE_CATALOGUE

    def create(self, request: Request) -> Response:
        return Response(PlanSerializer(create_plan(self.staff, **self.body())).data, 201)

    def partial_update(self, request: Request, **kwargs: Any) -> Response:
        plan = update_plan(self.staff, self.get_object(), **self.body())
        return Response(PlanSerializer(plan).data)

    def destroy(self, request: Request, **kwargs: Any) -> Response:
        delete_plan(self.staff, self.get_object())
        return Response(status=204)
