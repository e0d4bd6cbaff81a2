from django.db import connection

from relayport.sdk import Call, Toolset

slow = Toolset("slow")


@slow.read(title="Wait")
def wait(call: Call, seconds: float) -> dict[str, float]:
    """Wait inside Postgres, where a test can see the call in flight."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_sleep(%s) AS slow_wait", [seconds])
    return {"waited": seconds}
