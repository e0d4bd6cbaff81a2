from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import inline_serializer
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from relayport.console.access import Can
from relayport.console.api import ApiViewSet, extend_schema
from relayport.console.models import ApiKey, Role
from relayport.console.staff import changes as staff
from relayport.console.staff.api_keys import revoke_api_key
from relayport.console.staff.filters import KeyFilters, StaffFilters
from relayport_tenants.models import Tenant


class GrantSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(read_only=True)
    role = serializers.ChoiceField(Role.choices)
    all_tenants = serializers.BooleanField(
        required=False, help_text="Either this is true, or `tenants` lists some."
    )
    tenants = serializers.SlugRelatedField(
        slug_field="slug", queryset=Tenant.objects.all(), many=True, required=False
    )

    def validate(self, given: dict[str, Any]) -> dict[str, Any]:
        if not self.partial or given.keys() & {"all_tenants", "tenants"}:
            everyone = given.pop("all_tenants", False)
            given["tenants"] = staff.chosen_tenants(everyone, given.get("tenants", ()))
        return given


class UsernameField(serializers.CharField):
    """Reads as the member of staff who has that username."""

    def run_validation(self, *arguments: Any, **options: Any) -> Any:
        name = super().run_validation(*arguments, **options)
        return name and staff.staff_named(name)


class LeavingSerializer(serializers.Serializer[Any]):
    hand_keys_to = UsernameField(
        required=False,
        allow_null=True,
        help_text="The username of whoever takes over their API keys, which are otherwise revoked.",
    )


class OwnerSerializer(serializers.Serializer[Any]):
    owner = UsernameField(help_text="A username.")


class StaffChangeSerializer(LeavingSerializer, GrantSerializer):
    email = serializers.EmailField(required=False, allow_blank=True)
    active = serializers.BooleanField()


class StaffSerializer(GrantSerializer):
    email = serializers.EmailField(required=False, allow_blank=True)
    username = serializers.CharField(
        max_length=254, required=False, help_text="In a host project, `email` alone will do."
    )
    active = serializers.BooleanField(read_only=True)
    second_factor = serializers.BooleanField(read_only=True)
    last_login = serializers.DateTimeField(read_only=True, allow_null=True)
    with_password = serializers.BooleanField(
        write_only=True, default=True, help_text="False for single sign-on only."
    )

    def to_representation(self, user: Any) -> dict[str, Any]:
        if "secured" not in self.context:
            shown = self.parent.instance if self.parent else [user]
            self.context["secured"] = staff.with_second_factor(shown)  # type: ignore[arg-type, index]
        return {
            "id": user.pk,
            **staff.describe(user),
            "second_factor": user.pk in self.context["secured"],
            "last_login": user.last_login,
        }


class NewStaffSerializer(StaffSerializer):
    password = serializers.CharField(read_only=True, allow_null=True, help_text="Shown once.")


class KeySerializer(GrantSerializer):
    name = serializers.CharField(max_length=200)
    owner = serializers.CharField(source="owner.get_username", read_only=True, allow_null=True)
    hint = serializers.CharField(read_only=True)
    expires_at = serializers.DateTimeField(required=False, allow_null=True)
    created_at = serializers.DateTimeField(read_only=True)
    last_used_at = serializers.DateTimeField(read_only=True, allow_null=True)
    revoked_at = serializers.DateTimeField(read_only=True, allow_null=True)


class IssuedKeySerializer(KeySerializer):
    key = serializers.CharField(read_only=True, help_text="Shown once.")


class Managing(ListModelMixin, RetrieveModelMixin, ApiViewSet):
    needs = Can.VIEW_PLATFORM
    needs_to_change = Can.MANAGE_STAFF
    tenant_field = None

    @property
    def manager(self) -> staff.Manager:
        return staff.Manager.of(self.request.auth)


class StaffMembers(Managing):
    """People who may sign in to admin."""

    serializer_class = StaffSerializer
    filterset_class = StaffFilters
    # A host project's users may have any kind of id.
    lookup_value_converter = "str"
    ordering = "pk"

    def get_queryset(self) -> QuerySet[Any]:
        return staff.staff_users()

    @extend_schema(responses={201: NewStaffSerializer})
    def create(self, request: Request) -> Response:
        user, password = staff.add_staff(self.manager, **self.body())
        return Response({**StaffSerializer(user).data, "password": password}, 201)

    @extend_schema(request=StaffChangeSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        changes = self.body(StaffChangeSerializer)
        user = staff.update_staff(self.manager, self.get_object(), **changes)
        return Response(StaffSerializer(user).data)

    @extend_schema(parameters=[LeavingSerializer])
    def destroy(self, request: Request, pk: str) -> Response:
        """Take the role from a host project's user. Other staff are deactivated with PATCH."""
        staff.remove_role(self.manager, self.get_object(), **self.query(LeavingSerializer))
        return Response(status=204)

    @extend_schema(
        request=None,
        responses=inline_serializer("NewPassword", {"password": serializers.CharField()}),
    )
    @action(["post"], detail=True, url_path="reset-password")
    def reset_password(self, request: Request, pk: str) -> Response:
        return Response({"password": staff.reset_password(self.manager, self.get_object())})

    @extend_schema(request=None)
    @action(["post"], detail=True, url_path="reset-second-factor")
    def reset_second_factor(self, request: Request, pk: str) -> Response:
        staff.reset_second_factor(self.manager, user := self.get_object())
        return Response(StaffSerializer(user).data)


class Keys(Managing):
    """Keys to this API."""

    queryset = ApiKey.objects.select_related("owner").prefetch_related("tenants")
    serializer_class = KeySerializer
    filterset_class = KeyFilters

    @extend_schema(responses={201: IssuedKeySerializer})
    def create(self, request: Request) -> Response:
        key, secret = staff.grant_api_key(self.manager, **self.body())
        return Response({**KeySerializer(key).data, "key": secret}, 201)

    @extend_schema(request=OwnerSerializer)
    @action(["post"], detail=True, url_path="hand-over")
    def hand_over(self, request: Request, pk: int) -> Response:
        """Give the key another owner. It ends when its owner leaves."""
        key = staff.hand_over_key(self.manager, self.get_object(), **self.body(OwnerSerializer))
        return Response(KeySerializer(key).data)

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def revoke(self, request: Request, pk: int) -> Response:
        return Response(KeySerializer(revoke_api_key(self.staff, self.get_object())).data)
