"""The API's description. It holds no tenant's data, so it needs no key."""

from functools import cache
from importlib.metadata import version
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import include, path, reverse
from django.utils import translation
from django.views.decorators.http import require_safe
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.settings import patched_settings

from relayport.console.subject import gathered


@cache
def describe_api(prefix: str) -> dict[str, Any]:
    options = {
        "TITLE": "Relayport management API",
        "DESCRIPTION": "Press Authorize and paste an API key to try a route.",
        "VERSION": version("relayport"),
        "SCHEMA_PATH_PREFIX": prefix.rstrip("/"),
        "COMPONENT_SPLIT_REQUEST": True,
        # Writes choices in place. Named ones would clash: many resources have a `status`.
        "POSTPROCESSING_HOOKS": [],
        "PREPROCESSING_HOOKS": [],
    }
    with patched_settings(options), translation.override("en"):
        routes = [path(prefix.lstrip("/"), include(gathered("api")))]
        return SchemaGenerator(patterns=routes).get_schema(public=True)


@require_safe
@login_not_required
def openapi_document(request: HttpRequest) -> HttpResponse:
    return JsonResponse(describe_api(reverse("relayport-api:reference")))


@require_safe
@login_not_required
def reference_page(request: HttpRequest) -> HttpResponse:
    return render(request, "console/api_reference.html")
