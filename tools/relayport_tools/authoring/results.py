"""The shapes that tools return."""

from decimal import Decimal
from typing import Annotated, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field

Item = TypeVar("Item")


class Money(BaseModel):
    amount: Annotated[
        Decimal, Field(description="In whole units, such as yuan; may have decimals.")
    ]
    currency: Annotated[str, Field(pattern=r"^[A-Z]{3}$", description="An ISO 4217 code.")]


class WriteResult(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    ok: bool = True
    id: str
    message: Annotated[str, Field(description="What was done, for the person who asked.")]


class Page(BaseModel, Generic[Item]):
    # `items` is last because the AI reads only the start of a long result.
    next_cursor: str | None = None
    total: int | None = Field(default=None, exclude_if=lambda total: total is None)
    items: list[Item]
