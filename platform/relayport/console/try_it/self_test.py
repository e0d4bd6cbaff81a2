"""The read-only part of the self-test, run on a tenant's own endpoint inside this process."""

from collections.abc import Iterable
from datetime import timedelta
from wsgiref.types import StartResponse, WSGIEnvironment

import httpx2
from django.core.exceptions import ValidationError
from django.core.handlers.wsgi import WSGIRequest
from django.http import HttpRequest
from django.urls import get_script_prefix, reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from relayport.server.handlers import BareHandler
from relayport_tenants.audit.changes import Staff, record_change
from relayport_tenants.credentials.tokens import mint_token
from relayport_tenants.models import Scope, Tenant
from relayport_tools.selftest.report import Report
from relayport_tools.selftest.run import run_selftest
from relayport_tools.selftest.wire import Limits

LIMITS = Limits(run_seconds=15)
TOKEN_LIFE = timedelta(minutes=2)
MAX_NAME_LENGTH = 200


def run_self_test(by: Staff, tenant: Tenant, request: HttpRequest, transport: str) -> Report:
    """`transport` is mcp or rest. Calls are logged under a token named for `by`."""
    if tenant.status != Tenant.Status.ACTIVE:
        raise ValidationError(_("A suspended tenant answers no calls, so it cannot be tested."))
    mcp_url = request.build_absolute_uri(reverse("relayport-mcp", args=[tenant.slug]))
    url = mcp_url if transport == "mcp" else mcp_url.removesuffix("/mcp")
    token, secret = mint_token(
        tenant,
        name=f"Self-test by {by.name}"[:MAX_NAME_LENGTH],
        scopes=[Scope.READ],
        expires_at=timezone.now() + TOKEN_LIFE,
    )
    try:
        here = httpx2.WSGITransport(_answer_here)
        report = run_selftest(url, secret, transport=here, download_logo=False, limits=LIMITS)
    finally:
        token.delete()
    after = {"transport": report.transport, **report.counts}
    record_change(by, "tenant.selftest", tenant=tenant, record_id=tenant.pk, after=after)
    return report


def _answer_here(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    """Without the signals round a request, which would close the outer request's connection."""
    path = "/" + environ["PATH_INFO"].removeprefix(get_script_prefix())
    request = WSGIRequest(environ | {"PATH_INFO": path, "HTTP_X_REQUEST_ID": "self-test"})
    response = BareHandler().get_response(request)
    start_response(f"{response.status_code} {response.reason_phrase}", list(response.items()))
    return [response.getvalue()]
