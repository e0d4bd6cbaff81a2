from typing import Any

from django.http import HttpResponseBase
from django.utils import timezone
from django.utils.translation import gettext as _
from django_filters.utils import translate_validation
from drf_spectacular.types import OpenApiTypes
from rest_framework.decorators import action
from rest_framework.exceptions import ValidationError
from rest_framework.mixins import RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from relayport.console.access import Can
from relayport.console.api import ApiViewSet, extend_schema
from relayport.console.audit import serializers as shapes
from relayport.console.audit.filters import AuditFilters
from relayport.console.audit.reading import ReadsLog, chain_download, csv_download, find_chain
from relayport.console.audit.stories import story_of_approval
from relayport_tenants.audit.models import AuditEntry
from relayport_tenants.audit.outcomes import with_final_outcome
from relayport_tenants.audit.sealing import open_chain
from relayport_tenants.audit.search import (
    entries_at,
    newest_positions,
    positions_in_one_batch,
)

CSV = {(200, "text/csv"): OpenApiTypes.STR}
JSON_LINES = {(200, "application/jsonl"): OpenApiTypes.STR}


class Entries(ReadsLog, RetrieveModelMixin, ApiViewSet):
    queryset = AuditEntry.objects.all()
    serializer_class = shapes.EntrySerializer
    filterset_class = AuditFilters
    filtered_actions = ("export",)

    def valid_filters(self) -> AuditFilters:
        filters = AuditFilters(self.request.query_params, self.get_queryset(), request=self.request)
        with timezone.override(self.tenant.zone if self.is_of_one_tenant else None):
            if not filters.is_valid():
                raise translate_validation(filters.errors)
        if chain_id := filters.form.cleaned_data["chain"]:
            find_chain(self.access, chain_id)
        return filters

    def get_object(self) -> AuditEntry:
        return with_final_outcome(self.get_queryset()).get(pk=super().get_object().pk)

    def list(self, request: Request, **route: Any) -> Response:
        """Newest first. A page of large entries may be shorter than `limit`."""
        matches = self.valid_filters().matches
        limit = self.pagination_class().get_page_size(request)
        found = newest_positions(matches, limit + 1, self.query(shapes.PageQuery).get("cursor"))
        page, next_url = positions_in_one_batch(found[:limit]), None
        if len(page) < len(found):
            next_url = replace_query_param(request.build_absolute_uri(), "cursor", str(page[-1]))
        results = self.get_serializer(entries_at(page), many=True).data
        return Response({"results": results, "next": next_url})


class AllEntries(Entries):
    """The entries of every tenant in sight, deleted ones too, and staff changes with no tenant."""

    @extend_schema(filters=True, responses=CSV)
    @action(detail=False, needs=Can.EXPORT_AUDIT)
    def export(self, request: Request) -> HttpResponseBase:
        """What a search finds, as CSV. The export is logged."""
        return csv_download(self.staff, self.valid_filters(), None)


class TenantEntries(Entries):
    @extend_schema(filters=True, parameters=[shapes.FormatQuery], responses=JSON_LINES | CSV)
    @action(detail=False, needs=Can.EXPORT_AUDIT)
    def export(self, request: Request, slug: str) -> HttpResponseBase:
        """The whole chain as JSON Lines, or what a search finds as CSV. The export is logged."""
        filters = self.valid_filters()
        if self.query(shapes.FormatQuery)["format"] == "csv":
            return csv_download(self.staff, filters, self.tenant)
        if any(filters.form.cleaned_data.values()):
            raise ValidationError(_("Only a whole chain can be proved. For a search: format=csv."))
        return chain_download(self.staff, open_chain(self.tenant))

    @extend_schema(parameters=[shapes.ApprovalQuery], responses=shapes.StorySerializer)
    @action(detail=False)
    def approval(self, request: Request, slug: str) -> Response:
        """An approval's story: its calls and replays, oldest first, and their jobs and events."""
        story = story_of_approval(self.get_queryset(), self.query(shapes.ApprovalQuery)["id"])
        return Response(shapes.StorySerializer(story).data)

    @extend_schema(responses=shapes.SealSerializer)
    @action(detail=False)
    def seal(self, request: Request, slug: str) -> Response:
        """The state of this tenant's chain."""
        return Response(shapes.SealSerializer(open_chain(self.tenant)).data)
