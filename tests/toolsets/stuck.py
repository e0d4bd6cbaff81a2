import time
from pathlib import Path

from django.db import connection

from relayport.sdk import Call, Toolset

stuck = Toolset("stuck")


def _stay(folder: str, call: Call) -> dict[str, bool]:
    """Leave a mark, and sleep until the folder holds `go`."""
    Path(folder, f"running-{call.id}").touch()
    for _ in range(600):
        if Path(folder, "go").exists():
            break
        time.sleep(0.1)
    return {"woke": True}


@stuck.read(title="Sleep in a transaction")
def inside(call: Call, folder: str) -> dict[str, bool]:
    """Sleep in Python, with a connection in hand."""
    return _stay(folder, call)


@stuck.read(title="Sleep on another system", external=True)
def outside(call: Call, folder: str) -> dict[str, bool]:
    """Sleep as if another system did not answer."""
    return _stay(folder, call)


@stuck.read(title="Query, then sleep on another system", external=True)
def after_query(call: Call, folder: str) -> dict[str, bool]:
    """Look something up first, as most such tools do."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")
    return _stay(folder, call)
