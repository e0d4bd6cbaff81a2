"""Tools that say what they were given."""

import json
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any, Literal

from django.contrib.auth.models import User
from pydantic import BaseModel, Field, WithJsonSchema
from rest_framework import serializers, viewsets
from rest_framework.permissions import AllowAny
from rest_framework.response import Response

from relayport.sdk import Call, Money, Toolset
from tests.platform.sdk.desk.models import Comment

sums = Toolset("sums")


class Part(BaseModel):
    cost: Decimal = Field(default=Decimal(0), alias="unitCost")
    extra: Any = None
    parts: list["Part"] = []


class Cash(BaseModel):
    kind: Literal["cash"]
    value: Decimal


class Weight(BaseModel):
    kind: Literal["weight"]
    value: float


@dataclass
class Rate:
    value: Decimal


@sums.read
def describe(
    call: Call,
    amount: Decimal | None = None,
    cents: Annotated[Decimal, Field(decimal_places=2, multiple_of=Decimal("0.01"))] = Decimal(0),
    described: Annotated[Decimal, WithJsonSchema({"type": "number"})] = Decimal(0),
    ratio: float | None = None,
    count: int | None = None,
    code: str | None = None,
    price: Money | None = None,
    amounts: list[Decimal] | None = None,
    by_name: dict[str, Decimal] | None = None,
    pair: tuple[float, Decimal] | None = None,
    part: Part | None = None,
    either: Annotated[Cash | Weight, Field(discriminator="kind")] | None = None,
    rate: Rate | None = None,
) -> dict:
    given = locals()
    return {name: repr(value) for name, value in given.items() if name != "call"}


@sums.read
def untyped(call: Call, data: dict, part: Part | None = None) -> dict:
    """Does what programs do with floats."""
    json.dumps(data)
    return {"data": data, "half": data["n"] * 0.5, "text": str(data["n"]), "part": part}


@sums.write
def pay(call: Call, amount: Decimal, serial: int = 0) -> dict:
    call.emit("orders.created", {"amount": amount, "serial": serial})
    return {"id": str(call.id), "amount": amount, "serial": serial}


@sums.job(access="write")
def pay_later(call: Call, amount: Decimal, serial: int = 0) -> dict:
    return {"amount": amount, "serial": serial}


sums.add_model(
    Comment,
    tenant="ticket__company",
    fields=["amount", "details"],
    writable=["ticket", "name", "amount", "details"],
    filters=["amount"],
)


class Quote(serializers.Serializer):
    amount = serializers.DecimalField(max_digits=None, decimal_places=None)
    rounded = serializers.DecimalField(max_digits=None, decimal_places=2, required=False)


class QuoteViewSet(viewsets.GenericViewSet):
    serializer_class = Quote
    permission_classes = [AllowAny]

    def create(self, request):
        quote = Quote(data=request.data)
        quote.is_valid(raise_exception=True)
        return Response(quote.data)


sums.add_viewset(
    QuoteViewSet,
    prefix="quote_",
    user=lambda tenant, actor: None,
    without_actor=lambda tenant: User.objects.get(username="ann@7"),
)
