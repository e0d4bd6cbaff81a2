from relayport_events.models import Delivery, Endpoint, Event
from tests.platform.console import records
from tests.platform.console.routes import ADMINS, EVERYONE, OPERATORS, model_page

NEW = {"url": "http://127.0.0.1:9/events"}


def on_record(method, model, view, allowed, record, **options):
    return model_page(method, model, view, allowed, record, of_acme=True, **options)


def on_ticked(model, action, allowed, record):
    def data(acme):
        return {"action": action, "_selected_action": record(acme).pk}

    return model_page("POST", model, "changelist", allowed, data=data, status=302)


def switched_off(acme):
    endpoint = records.endpoint(acme)
    Endpoint.objects.filter(pk=endpoint.pk).update(enabled=False)
    return endpoint


def failed(acme):
    delivery = records.delivery(acme)
    Delivery.objects.filter(pk=delivery.pk).update(status=Delivery.Status.FAILED)
    return delivery


ROUTES = [
    model_page("GET", Endpoint, "changelist", EVERYONE, lists="endpoint"),
    on_ticked(Endpoint, "ReplayMany", OPERATORS, records.endpoint),
    on_ticked(Endpoint, "SwitchManyOn", ADMINS, switched_off),
    on_ticked(Endpoint, "SwitchManyOff", ADMINS, records.endpoint),
    model_page("GET", Endpoint, "add", ADMINS, in_tenant=True),
    model_page("POST", Endpoint, "add", ADMINS, in_tenant=True, data=NEW),
    on_record("GET", Endpoint, "change", EVERYONE, records.endpoint),
    on_record("POST", Endpoint, "change", ADMINS, records.endpoint, data=NEW, status=302),
    on_record("POST", Endpoint, "on", ADMINS, switched_off),
    on_record("POST", Endpoint, "off", ADMINS, records.endpoint),
    on_record("GET", Endpoint, "rotate", ADMINS, records.endpoint),
    on_record("POST", Endpoint, "rotate", ADMINS, records.endpoint, data={"overlap": 1}),
    on_record("POST", Endpoint, "test", OPERATORS, records.endpoint),
    on_record("GET", Endpoint, "replay", OPERATORS, records.endpoint),
    on_record("POST", Endpoint, "replay", OPERATORS, records.endpoint, status=302),
    on_record("POST", Endpoint, "discard", OPERATORS, lambda acme: failed(acme).endpoint),
    on_record("GET", Endpoint, "delete", ADMINS, records.endpoint),
    on_record("POST", Endpoint, "delete", ADMINS, records.endpoint, data={"post": "yes"}),
    model_page("GET", Event, "changelist", EVERYONE, lists="event"),
    on_record("GET", Event, "change", EVERYONE, lambda acme: records.delivery(acme).event),
    model_page("GET", Delivery, "changelist", EVERYONE, lists="event"),
    on_ticked(Delivery, "ResendMany", OPERATORS, failed),
    on_ticked(Delivery, "DiscardMany", OPERATORS, failed),
    on_record("GET", Delivery, "change", EVERYONE, records.delivery),
    on_record("POST", Delivery, "resend", OPERATORS, failed),
    on_record("POST", Delivery, "discard", OPERATORS, failed),
]
