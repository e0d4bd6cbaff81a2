from typing import Any

from django.core.exceptions import ValidationError
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from relayport.console.access import Can
from relayport.console.api import ApiViewSet, extend_schema
from relayport.console.api.errors import Conflict
from relayport.console.jobs.filters import JobFilters
from relayport_tools.jobs.ending import cancel_job
from relayport_tools.jobs.models import Job


class JobSerializer(serializers.ModelSerializer[Job]):
    tenant = serializers.CharField(source="tenant.slug")
    error = serializers.DictField(source="error_for_staff", allow_null=True)

    class Meta:
        model = Job
        fields = (
            *("job_id", "tenant", "tool", "access", "status", "progress", "progress_message"),
            *("error", "attempt", "retry_reason", "actor", "approval_id", "call_id", "token_name"),
            *("created_at", "started_at", "finished_at"),
        )


class AllJobs(ListModelMixin, ApiViewSet):
    """The jobs of all visible tenants, newest first."""

    queryset = Job.objects.select_related("tenant").defer("arguments")
    filterset_class = JobFilters
    serializer_class = JobSerializer


class Jobs(RetrieveModelMixin, AllJobs):
    """One tenant's jobs, newest first."""

    lookup_field = "job_id"
    lookup_value_converter = "str"
    needs_to_change = Can.OPERATE

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def cancel(self, request: Request, **kwargs: Any) -> Response:
        """Answers 409 if the job has ended, or is changing another system."""
        try:
            cancel_job(self.staff, self.get_object())
        except ValidationError as error:
            raise Conflict(error.messages) from error
        return self.retrieve(request)
