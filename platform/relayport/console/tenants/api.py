from typing import Any

from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _
from drf_spectacular.utils import extend_schema_view
from rest_framework import serializers
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from relayport.console.access import Can
from relayport.console.api import ApiView, ApiViewSet, extend_schema
from relayport.console.snippets import ConnectionDetails
from relayport.console.tenants.changes import change_tenant
from relayport.console.tenants.views import matching
from relayport.onboarding import add_tenant, onboard
from relayport_tenants.models import Scope, Tenant
from relayport_tenants.tenants import EDITABLE
from relayport_tools.models import Plan


class PlanName(serializers.CharField):
    def get_attribute(self, instance: Tenant) -> str | None:
        return instance.subscription.plan.name if hasattr(instance, "subscription") else None

    def run_validation(self, data: Any = serializers.empty) -> Any:
        if (name := super().run_validation(data)) is None:
            return None
        if plan := Plan.objects.filter(name__iexact=name).first():
            return plan
        raise serializers.ValidationError(_("There is no plan %(name)s.") % {"name": name})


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
        return ConnectionDetails.of(self.context["request"], tenant).mcp_url

    def get_rest_url(self, tenant: Tenant) -> str:
        return ConnectionDetails.of(self.context["request"], tenant).rest_url


class TenantQuery(serializers.Serializer[Any]):
    q = serializers.CharField(required=False, help_text="Part of a name or slug.")
    status = serializers.ChoiceField(Tenant.Status.choices, required=False)
    plan = PlanName(required=False, source="subscription__plan")
    external_id = serializers.CharField(required=False)


@extend_schema_view(list=extend_schema(parameters=[TenantQuery]))
class Tenants(ListModelMixin, RetrieveModelMixin, ApiViewSet):
    """Each tenant has its own MCP and REST endpoint. Suspend one by setting its `status`."""

    queryset = Tenant.objects.select_related("subscription__plan")
    serializer_class = TenantSerializer
    tenant_field = "pk"
    lookup_field = lookup_value_converter = "slug"
    ordering = "slug"
    needs_to_change = Can.EDIT_TENANTS

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        filters = self.query(TenantQuery)
        return queryset.filter(matching(filters.pop("q", "")), **filters)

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
