from typing import Any

from rest_framework import serializers
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from relayport.console.access import Can
from relayport.console.api import ApiView, ApiViewSet, extend_schema
from relayport.console.snippets import mcp_url, rest_url
from relayport.console.tenants.changes import change_tenant
from relayport.console.tenants.filters import TenantFilters, plan_named
from relayport.onboarding import add_tenant, onboard
from relayport_tenants.models import Scope, Tenant
from relayport_tenants.tenants import EDITABLE


class PlanName(serializers.CharField):
    def get_attribute(self, instance: Tenant) -> str | None:
        return instance.subscription.plan.name if hasattr(instance, "subscription") else None

    def run_validation(self, data: Any = serializers.empty) -> Any:
        name = super().run_validation(data)
        return None if name is None else plan_named(self.context["view"].access, name)


class TenantSerializer(serializers.ModelSerializer[Tenant]):
    plan = PlanName(required=False, allow_null=True, help_text="A plan's name.")
    mcp_url = serializers.SerializerMethodField()
    rest_url = serializers.SerializerMethodField()

    class Meta:
        model = Tenant
        fields: tuple[str, ...] = ("slug", *EDITABLE, "plan", "mcp_url", "rest_url", "created_at")
        # The use cases check these, uniqueness included.
        validators: list[Any] = []
        extra_kwargs: Any = {"slug": {"validators": []}, "external_id": {"validators": []}}

    def get_mcp_url(self, tenant: Tenant) -> str:
        return mcp_url(self.context["request"], tenant)

    def get_rest_url(self, tenant: Tenant) -> str:
        return rest_url(self.context["request"], tenant)


class Tenants(ListModelMixin, RetrieveModelMixin, ApiViewSet):
    """Each tenant has its own MCP and REST endpoint. Suspend one by setting its `status`."""

    queryset = Tenant.objects.select_related("subscription__plan")
    serializer_class = TenantSerializer
    filterset_class = TenantFilters
    tenant_field = "pk"
    lookup_field = lookup_value_converter = "slug"
    ordering = "slug"
    needs_to_change = Can.EDIT_TENANTS

    def create(self, request: Request) -> Response:
        self.access.require(Can.ADD_TENANTS)
        return Response(self.get_serializer(add_tenant(self.staff, **self.body())).data, 201)

    def partial_update(self, request: Request, **kwargs: Any) -> Response:
        tenant = change_tenant(self.access, self.tenant, **self.body())
        return Response(self.get_serializer(tenant).data)


class OnboardingSerializer(TenantSerializer):
    scopes = serializers.ListField(
        child=serializers.ChoiceField(Scope.choices), required=False, write_only=True
    )
    event_url = serializers.CharField(required=False, allow_blank=True, write_only=True)
    token = serializers.CharField(read_only=True)
    event_secret = serializers.CharField(read_only=True, allow_null=True)

    class Meta(TenantSerializer.Meta):
        fields = (*TenantSerializer.Meta.fields, "scopes", "event_url", "token", "event_secret")


class Onboard(ApiView):
    """A tenant, its plan, a first token and an optional event endpoint: all of them or none."""

    needs = Can.ADD_TENANTS
    serializer_class = OnboardingSerializer

    @extend_schema(responses={201: OnboardingSerializer})
    def post(self, request: Request) -> Response:
        tenant, token, event_secret = onboard(self.staff, **self.body())
        secrets = {"token": token, "event_secret": event_secret}
        return Response(self.get_serializer(tenant).data | secrets, 201)
