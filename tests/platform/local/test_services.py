from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
import redis
from django.db import connection


def test_postgres_folds_case_beyond_ascii(db):
    with connection.cursor() as cursor:
        cursor.execute("SELECT upper('é'), length('库存')")
        assert cursor.fetchone() == ("É", 2)


def test_redis_wants_its_password(redis_server):
    with redis.from_url(redis_server.url) as client:
        assert client.ping()
    with pytest.raises(redis.AuthenticationError):
        redis.from_url(f"redis://127.0.0.1:{redis_server.port}").ping()


@pytest.mark.parametrize("path", ["/register", "/.well-known/oauth-protected-resource"])
def test_oauth_discovery_finds_nothing(live_server, path):
    with pytest.raises(HTTPError, match="404") as raised:
        urlopen(live_server.url + path)
    raised.value.close()
