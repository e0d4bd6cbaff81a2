"""Probes for load balancers and orchestrators."""

import time

from django.db import Error, connection
from django.http import HttpRequest, JsonResponse

from relayport.server.database.schema import pending_migrations
from relayport_tenants.base.database import on_live_connection
from relayport_tenants.base.database_waits import bounded_waits

ANSWER_SECONDS = 1


def alive(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"status": "ok"})


def _ping() -> None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")


class Readiness:
    """Ready means that calls can be served. They can without Redis, so it is not asked."""

    migrated = False

    def view(self, request: HttpRequest) -> JsonResponse:
        try:
            with bounded_waits(time.monotonic() + ANSWER_SECONDS):
                on_live_connection(_ping)
                self.migrated = self.migrated or not pending_migrations()
        except Error:
            return JsonResponse({"status": "database_unavailable"}, status=503)
        if not self.migrated:
            return JsonResponse({"status": "migrations_pending"}, status=503)
        return JsonResponse({"status": "ok"})
