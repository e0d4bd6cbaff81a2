from urllib.parse import urlsplit

from relayport.doctor import diagnosis
from relayport.local.processes import free_port
from relayport_tenants.base.sweeping import APPLICATION_NAME
from tests.system.clusters import connected


def test_a_postgres_that_is_down_is_named_without_its_password(deployment):
    down = f"postgres://relayport:hidden-password@127.0.0.1:{free_port()}/relayport"
    done = deployment.run("doctor", env={"DATABASE_URL": down}, check=False)
    assert done.returncode == 1
    assert "Start Postgres, or correct DATABASE_URL." in done.stdout
    assert "hidden-password" not in done.stdout + done.stderr


def test_a_sweeper_is_found_whatever_its_sessions_are_called(
    deployment, django_db_blocker, settings, monkeypatch
):
    settings.REDIS_URL = deployment.redis_url
    # Another database, so that the deployment's own sweeper does not count.
    url = (
        urlsplit(deployment.database_url)
        ._replace(path="/postgres", query="application_name=shop")
        .geturl()
    )
    with django_db_blocker.unblock(), connected(url):
        monkeypatch.setattr(diagnosis, "PATIENCE_SECONDS", 0)
        assert list(diagnosis.sweeper())
        sweeper = deployment.spawn("sweeper", env={"DATABASE_URL": url})
        try:
            monkeypatch.setattr(diagnosis, "PATIENCE_SECONDS", 120)
            assert list(diagnosis.sweeper()) == []
            named = "SELECT application_name FROM pg_stat_activity WHERE datname = 'postgres'"
            assert (APPLICATION_NAME,) in deployment.sql(named)
        finally:
            sweeper.terminate()
            sweeper.wait(60)
