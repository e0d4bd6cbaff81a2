"""Admin and the management API. A host project includes this module, under any prefix."""

from django.urls import include, path, re_path

from relayport.console.api.reference import openapi_document, reference_page
from relayport.console.api.views import no_such_route
from relayport.console.site import site
from relayport.console.subject import gathered

api = [
    path("", reference_page, name="reference"),
    path("openapi.json", openapi_document, name="openapi"),
    *gathered("api"),
    re_path("", no_such_route),
]

urlpatterns = [
    *gathered("other_urls"),
    path("admin/", site.urls),
    path("api/v1/", include((api, "relayport-api"))),
]
