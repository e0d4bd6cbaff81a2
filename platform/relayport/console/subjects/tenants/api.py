from rest_framework import serializers
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from relayport.console.access import Can
from relayport.console.api import ApiViewSet
from relayport_tenants.models import Tenant
from relayport_tenants.tenants import EDITABLE, create_tenant


class TenantSerializer(serializers.ModelSerializer[Tenant]):
    class Meta:
        model = Tenant
        fields = ("slug", *EDITABLE, "created_at")


class Tenants(ListModelMixin, RetrieveModelMixin, ApiViewSet):
    queryset = Tenant.objects.all()
    serializer_class = TenantSerializer
    tenant_field = "pk"
    lookup_field = lookup_value_converter = "slug"
    ordering = "slug"
    needs_to_change = Can.ADD_TENANTS

    def create(self, request: Request) -> Response:
        return Response(TenantSerializer(create_tenant(self.staff, **self.body())).data, 201)
