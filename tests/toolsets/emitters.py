"""A tool that names its own events."""

from relayport.sdk import Call, Toolset, WriteResult
from tests.toolsets.probes import add_one

emitters = Toolset("emitters", events=["emitters.counted"])


@emitters.write
def count(call: Call, numbers: list[int]) -> WriteResult:
    """Adds one to the stock of TEST-1, and emits each number under one id."""
    add_one()
    for number in numbers:
        call.emit("emitters.counted", {"n": number}, id="count")
    return WriteResult(id="TEST-1", message="Counted.")
