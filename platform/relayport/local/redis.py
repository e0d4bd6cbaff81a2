"""A private Redis server on a loopback port. It keeps nothing: Postgres holds all state."""

from pathlib import Path

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from relayport.local.addresses import redis_url
from relayport.local.binaries import redis_program
from relayport.local.processes import LOOPBACK, Child


class Redis(Child):
    def __init__(self, folder: Path, port: int, password: str) -> None:
        super().__init__("redis")
        self.folder = folder.resolve()
        self.port = port
        self.password = password
        self.url = redis_url(port, password)

    def start(self) -> None:
        # In a file, because anybody can read a command line.
        config = self.folder / "redis.conf"
        config.touch(mode=0o600)
        config.write_text(
            f'bind {LOOPBACK}\nport {self.port}\nrequirepass {self.password}\nsave ""\n'
        )
        log_path = self.folder / "redis.log"
        with log_path.open("ab") as log:
            self.spawn([redis_program(), config], cwd=self.folder, stdout=log, stderr=log)
        self.wait_until_ready(self._answers, log_path)

    def _answers(self) -> bool:
        try:
            with redis.from_url(self.url, socket_timeout=1, retry=Retry(NoBackoff(), 0)) as client:
                return bool(client.ping())
        except redis.RedisError:
            return False
