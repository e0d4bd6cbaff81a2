"""Base views. They name every policy, so that a host's `REST_FRAMEWORK` changes nothing."""

from collections.abc import Mapping
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.db.models import QuerySet
from django.http import HttpRequest, JsonResponse
from django.urls import URLPattern
from django.utils import timezone
from django.utils.cache import add_never_cache_headers
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt
from django_filters.rest_framework import DjangoFilterBackend
from rest_framework.exceptions import NotAuthenticated, ValidationError
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.routers import SimpleRouter
from rest_framework.serializers import Serializer
from rest_framework.viewsets import ViewSetMixin

from relayport.console.access import Can, access_of
from relayport.console.api.authentication import ApiKeyAuthentication
from relayport.console.api.bodies import JsonFirst, JsonParser
from relayport.console.api.errors import error_response
from relayport.console.api.exact_json import ExactJsonRenderer
from relayport.console.api.paging import Pages
from relayport.console.api.schema import Schema, described_filters
from relayport.console.base.guarded import Guarded


class ListFilters(DjangoFilterBackend):
    def filter_queryset(self, request: Request, queryset: Any, view: Any) -> Any:
        """A time with no offset is in the zone of the route's tenant."""
        with timezone.override(view.tenant.zone if view.is_of_one_tenant else None):
            return super().filter_queryset(request, queryset, view)


class ApiView(Guarded, GenericAPIView[Any]):
    authentication_classes = [ApiKeyAuthentication]
    permission_classes = ()
    throttle_classes = ()
    # The same one that the list has in admin.
    filterset_class: Any = None
    parser_classes = [JsonParser]
    renderer_classes = [ExactJsonRenderer]
    content_negotiation_class = JsonFirst
    pagination_class: Any = Pages
    versioning_class = None
    metadata_class = None
    schema = Schema()

    ordering = "-pk"
    max_body_bytes = 2**20
    paged_actions: tuple[str, ...] = ("list",)
    # Actions that take the list's filters, but are not paged.
    filtered_actions: tuple[str, ...] = ()

    @property
    def filter_backends(self) -> list[Any]:  # type: ignore[override]
        return [ListFilters] if self.filterset_class else []

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        if request.method in ("GET", "HEAD") and request.query_params and hasattr(self, "get"):
            self._refuse_unknown_parameters()

    def _refuse_unknown_parameters(self) -> None:
        """A mistyped filter would otherwise match everything."""
        accepted = described_filters(self)
        action = getattr(self, "action", None)
        if self.filterset_class and action in (*self.paged_actions, *self.filtered_actions):
            accepted |= set(self.filterset_class.base_filters)
        if action in self.paged_actions:
            accepted |= {Pages.cursor_query_param, Pages.page_size_query_param}
        if unknown := sorted(self.request.query_params.keys() - accepted):
            message = (
                _("There is no such query parameter. This address takes: %(names)s.")
                if accepted
                else _("There is no such query parameter. This address takes none.")
            ) % {"names": ", ".join(sorted(accepted))}
            raise ValidationError(dict.fromkeys(unknown, message))

    def check_permissions(self, request: Request) -> None:
        if not (access := access_of(request.auth)):
            raise NotAuthenticated
        self.admit(access, request)
        request.relayport_access = access  # type: ignore[attr-defined]

    def get_exception_handler(self) -> Any:
        return error_response

    def finalize_response(self, request: Request, *args: Any, **kwargs: Any) -> Any:
        response = super().finalize_response(request, *args, **kwargs)
        add_never_cache_headers(response)
        return response

    def get_queryset(self) -> QuerySet[Any]:
        rows = super().get_queryset()
        return rows.none() if getattr(self, "swagger_fake_view", False) else self.visible(rows)

    def body(self, shape: type[Serializer[Any]] | None = None, **options: Any) -> dict[str, Any]:
        """The validated body. A field that the serializer lacks is refused: it may be a typo."""
        data = self.request.data
        if not isinstance(data, Mapping):
            raise ValidationError(_("The body must be a JSON object."))
        options |= {"partial": self.request.method == "PATCH", "context": {"view": self}}
        # An empty body arrives as a form, in which a missing boolean would mean false.
        serializer: Any = (shape or self.get_serializer_class())(data=data or {}, **options)
        if unknown := sorted(data.keys() - serializer.fields.keys()):
            raise ValidationError(dict.fromkeys(unknown, _("There is no such field.")))
        serializer.is_valid(raise_exception=True)
        return dict(serializer.validated_data)

    def query(self, shape: type[Serializer[Any]]) -> dict[str, Any]:
        """The validated query string, without what was left blank."""
        given = {name: value for name, value in self.request.query_params.items() if value}
        serializer = shape(data=given, context={"view": self})
        serializer.is_valid(raise_exception=True)
        return dict(serializer.validated_data)


class ApiViewSet(ViewSetMixin, ApiView):
    lookup_value_converter = "int"
    # Named here so that `@action(needs_to_change=…)` may set it.
    needs_to_change: Can | None = None


def resource(prefix: str, viewset: type[ApiViewSet], name: str) -> list[URLPattern]:
    """The routes `name-list`, `name-detail`, and `name-<action>` for each action."""
    router = SimpleRouter(use_regex_path=False)
    router.register(prefix, viewset, name)
    return [route for route in router.urls if isinstance(route, URLPattern)]


@csrf_exempt
@login_not_required
def no_such_route(request: HttpRequest) -> JsonResponse:
    message = _("There is nothing at this address. Addresses here end with a slash.")
    return JsonResponse({"error": {"code": "not_found", "message": message}}, status=404)
