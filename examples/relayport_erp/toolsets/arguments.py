from typing import Annotated

from pydantic import Field

Sku = Annotated[str, Field(min_length=1, max_length=64, description="For example HX-220.")]
CustomerName = Annotated[str, Field(max_length=200, pattern=r"\S", description="The full name.")]
Words = Annotated[str | None, Field(max_length=200, description="Part of a name, in any case.")]
Delta = Annotated[int, Field(ge=-(10**9), le=10**9, description="Negative takes stock away.")]
Reason = Annotated[str, Field(min_length=1, max_length=2000)]
