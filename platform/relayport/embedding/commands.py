"""The stand-alone server's commands, as they are typed in a host project."""

import re

_WORKER = re.compile(r"`relayport worker(?: --queue (\w+))?`")


def as_typed_in_a_host(advice: str) -> str:
    """There, `relayport ...` would act on a stand-alone deployment, not on the host."""
    advice = _WORKER.sub(_celery_worker, advice)
    # `secrets` only prints new keys, and is no management command of a host.
    return re.sub(r"`relayport (?!secrets)", "`manage.py ", advice)


def _celery_worker(match: re.Match[str]) -> str:
    queues = [match[1]] if match[1] else ["deliveries", "jobs"]
    return f"`celery -A PROJECT worker --queues {','.join(f'relayport.{q}' for q in queues)}`"
