import django_filters
from django_filters.rest_framework import DjangoFilterBackend
from rest_framework import exceptions, filters, permissions, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.response import Response

from tests.platform.sdk.desk.models import Ticket, Unopened


class TicketSerializer(serializers.ModelSerializer):
    shout = serializers.SerializerMethodField()

    class Meta:
        model = Ticket
        fields = ["id", "company", "name", "code", "status", "fee", "due_at", "labels", "shout"]

    def get_shout(self, ticket):
        return ticket.name.upper()

    def validate_name(self, name):
        if "spam" in name:
            raise serializers.ValidationError("No spam.")
        return name


class ClosingSerializer(serializers.Serializer):
    then = serializers.CharField(default="succeed")


class TicketFilter(django_filters.FilterSet):
    fee = django_filters.RangeFilter()
    due = django_filters.DateTimeFromToRangeFilter("due_at")
    overdue = django_filters.BooleanFilter("due_at", "isnull", exclude=True)

    class Meta:
        model = Ticket
        fields = {
            "status": ["exact"],
            "code": ["in"],
            "labels": ["exact"],
            "due_at": ["gt", "gte", "lt", "lte"],
        }


class OwnerChanges(permissions.BasePermission):
    message = "Only its owner may change a ticket."

    def has_object_permission(self, request, view, ticket):
        return request.method in permissions.SAFE_METHODS or ticket.owner == request.user


class IsSupervisor(permissions.BasePermission):
    def has_permission(self, request, view):
        return request.user.groups.filter(name="supervisors").exists()


class TicketViewSet(viewsets.ModelViewSet):
    # No filter by company: the tests show that Postgres makes up for it.
    queryset = Ticket.objects.all()
    serializer_class = TicketSerializer
    permission_classes = [permissions.DjangoModelPermissions, OwnerChanges]
    filter_backends = [DjangoFilterBackend, filters.SearchFilter, filters.OrderingFilter]
    filterset_class = TicketFilter
    search_fields = ["name"]
    ordering_fields = ["fee", "due_at"]

    def perform_create(self, serializer):
        serializer.save(owner=self.request.user)

    @action(
        ["post"], detail=True, permission_classes=[IsSupervisor], serializer_class=ClosingSerializer
    )
    def close(self, request, pk):
        """Close a ticket."""
        Ticket.objects.filter(pk=self.get_object().pk).update(status="closed")
        match request.data.get("then"):
            case "refuse":
                return Response({"detail": "It is locked."}, 409)
            case "invalid":
                raise exceptions.ValidationError({"then": ["Not so."]})
            case "throttle":
                raise exceptions.Throttled(7)
            case "crash":
                raise RuntimeError("a secret detail")
            case "stray":
                Unopened.objects.count()
        return Response(["closed"])

    @action(detail=False)
    def codes(self, request):
        """List every code."""
        return Response(list(self.get_queryset().order_by("code").values("code")))


class UncheckedSerializer(serializers.ModelSerializer):
    company_id = serializers.IntegerField()

    class Meta:
        model = Ticket
        fields = ["id", "company_id", "name", "code"]


class UncheckedViewSet(viewsets.ModelViewSet):
    queryset = Ticket.objects.all()
    serializer_class = UncheckedSerializer
    permission_classes = []
