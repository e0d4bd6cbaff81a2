from django.contrib.auth.models import User

from relayport.sdk import Call, Toolset
from tests.platform.sdk.desk.api import TicketViewSet, UncheckedViewSet
from tests.platform.sdk.desk.models import Comment, Ticket

tickets = Toolset("tickets")
tickets.add_model(
    Ticket,
    tenant="company",
    fields=["name", "status", "priority", "fee", "due_at", "labels", "door_code"],
    writable=[
        "name",
        "code",
        "status",
        "priority",
        "fee",
        "due_at",
        "labels",
        "door_code",
        "effort",
    ],
    search=["name", "code"],
    filters=[
        "status",
        "labels",
        "due_at",
        "due_at__gt",
        "due_at__gte",
        "due_at__lt",
        "due_at__lte",
    ],
    lookup="code",
    money={"fee": "CNY"},
    sensitive=["door_code"],
)
tickets.add_model(
    Comment,
    prefix="comment_",
    tenant="ticket__company",
    fields=["ticket", "name", "author"],
    writable=["ticket", "name"],
    filters=["ticket"],
    defaults=lambda call: {"author": call.actor.id if call.actor else ""},
)


@tickets.read
def count(call: Call) -> dict:
    return {"count": Ticket.objects.count()}


@tickets.read
def count_by_hand(call: Call) -> dict:
    return {"count": Ticket.objects.filter(company_id=call.tenant.external_id).count()}


@tickets.write(external=True)
def announce(call: Call) -> dict:
    return {"count": Ticket.objects.count()}


def user_for(tenant, actor):
    return User.objects.get(username=f"{actor.id}@{int(tenant.external_id)}")


api = Toolset("api")
api.add_viewset(
    TicketViewSet,
    user=user_for,
    actions=["search", "get", "create", "update", "delete", "close", "codes"],
    money={"fee": "CNY"},
)
api.add_viewset(
    UncheckedViewSet,
    prefix="unchecked_",
    user=lambda tenant, actor: User.objects.get(pk=actor.id),
    without_actor=lambda tenant: User.objects.get(username="ann@7"),
)
