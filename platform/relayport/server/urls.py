"""The URLs of a stand-alone deployment."""

from django.http import HttpRequest, HttpResponseNotFound
from django.urls import include, path, re_path
from django.views.decorators.csrf import csrf_exempt

from relayport.server import metrics, probes


@csrf_exempt
def no_discovery(request: HttpRequest) -> HttpResponseNotFound:
    """MCP clients try several addresses for OAuth, and some show the user whatever they get."""
    return HttpResponseNotFound("Not found", content_type="text/plain")


urlpatterns = [
    path("", include("relayport.urls")),
    path("", include("relayport.well_known_urls")),
    re_path(r"^healthz/?$", probes.alive),
    re_path(r"^readyz/?$", probes.Readiness().view),
    re_path(r"^metrics/?$", metrics.scrape),
    re_path(r"^(?:\.well-known/|register/?$)", no_discovery),
]
