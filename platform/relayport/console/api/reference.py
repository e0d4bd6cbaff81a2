"""The API's description. It holds no tenant's data, so it needs no key."""

from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import URLPattern, include, path, reverse
from django.utils import translation
from django.views.decorators.http import require_safe
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.settings import patched_settings


@cache
def describe_api(prefix: str, routes: tuple[URLPattern, ...]) -> dict[str, Any]:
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
        patterns = [path(prefix.lstrip("/"), include(list(routes)))]
        return SchemaGenerator(patterns=patterns).get_schema(public=True)


def openapi_document(routes: list[URLPattern]) -> Callable[[HttpRequest], HttpResponse]:
    @require_safe
    @login_not_required
    def view(request: HttpRequest) -> HttpResponse:
        return JsonResponse(describe_api(reverse("relayport-api:reference"), tuple(routes)))

    return view


@require_safe
@login_not_required
def reference_page(request: HttpRequest) -> HttpResponse:
    return render(request, "console/api_reference.html")
