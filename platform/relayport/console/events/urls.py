"""Events, the endpoints that they are sent to, and each delivery."""

from django.urls import path

from relayport.console.api import resource
from relayport.console.events import api, endpoint_pages, event_pages

ENDPOINTS, EVENTS = "tenants/<slug:slug>/endpoints", "tenants/<slug:slug>/events"
ONE = f"{ENDPOINTS}/<int:pk>"

pages = [
    path("endpoints/", endpoint_pages.EndpointList.as_view(), name="endpoints"),
    path(f"{ENDPOINTS}/", endpoint_pages.EndpointList.as_view(), name="tenant-endpoints"),
    path(f"{ENDPOINTS}/new/", endpoint_pages.Create.as_view(), name="endpoint-create"),
    path(f"{ONE}/", endpoint_pages.Deliveries.as_view(), name="endpoint"),
    path(f"{ONE}/edit/", endpoint_pages.Edit.as_view(), name="endpoint-edit"),
    path(f"{ONE}/switch/", endpoint_pages.Switch.as_view(), name="endpoint-switch"),
    path(f"{ONE}/rotate/", endpoint_pages.Rotate.as_view(), name="endpoint-rotate"),
    path(f"{ONE}/test/", endpoint_pages.SendTest.as_view(), name="endpoint-test"),
    path(f"{ONE}/replay/", endpoint_pages.Replay.as_view(), name="endpoint-replay"),
    path(f"{ONE}/discard/", endpoint_pages.Discard.as_view(), name="endpoint-discard"),
    path(f"{ONE}/delete/", endpoint_pages.Delete.as_view(), name="endpoint-delete"),
    path("events/", event_pages.EventList.as_view(), name="events"),
    path(f"{EVENTS}/", event_pages.EventList.as_view(), name="tenant-events"),
    path(f"{EVENTS}/<int:pk>/", event_pages.EventPage.as_view(), name="event"),
    path(
        "tenants/<slug:slug>/deliveries/<int:pk>/resend/",
        event_pages.Resend.as_view(),
        name="delivery-resend",
    ),
    path(
        "tenants/<slug:slug>/deliveries/<int:pk>/discard/",
        event_pages.Discard.as_view(),
        name="delivery-discard",
    ),
]

api_routes = [
    *resource("endpoints", api.AllEndpoints, "all-endpoint"),
    *resource(ENDPOINTS, api.Endpoints, "endpoint"),
    *resource(f"{ENDPOINTS}/<int:endpoint_id>/deliveries", api.Deliveries, "delivery"),
    *resource(EVENTS, api.Events, "event"),
]
