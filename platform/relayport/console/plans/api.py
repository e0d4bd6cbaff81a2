from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from relayport.console.access import Can
from relayport.console.api import ApiViewSet
from relayport.console.plans.filters import PlanFilters
from relayport.console.tools.visibility import (
    visible_plans,
)
from relayport_tools.catalogue.plans import PLAN_FIELDS, create_plan, delete_plan, update_plan
from relayport_tools.models import Plan


class PlanSerializer(serializers.ModelSerializer[Plan]):
    class Meta:
        model = Plan
        fields = ("id", *PLAN_FIELDS)

    def to_representation(self, plan: Any) -> dict[str, Any]:
        shown = super().to_representation(plan)
        view = self.context.get("view")
        return shown | {"tools": plan.visible_tools} if view else shown


class Plans(ListModelMixin, RetrieveModelMixin, ApiViewSet):
    """Named sets of tools. Put a tenant on one by setting the tenant's `plan`."""

    queryset = Plan.objects.all()
    serializer_class = PlanSerializer
    filterset_class = PlanFilters
    tenant_field = None
    needs_to_change = Can.MANAGE_CATALOGUE

    def get_queryset(self) -> QuerySet[Plan]:
        # The reference is drawn up with nobody signed in.
        return visible_plans(self.access) if hasattr(self, "access") else Plan.objects.none()

    def create(self, request: Request) -> Response:
        return Response(PlanSerializer(create_plan(self.staff, **self.body())).data, 201)

    def partial_update(self, request: Request, **kwargs: Any) -> Response:
        plan = update_plan(self.staff, self.get_object(), **self.body())
        return Response(PlanSerializer(plan).data)

    def destroy(self, request: Request, **kwargs: Any) -> Response:
        delete_plan(self.staff, self.get_object())
        return Response(status=204)
