from relayport.local.processes import free_port


def test_a_postgres_that_is_down_is_named_without_its_password(deployment):
    down = f"postgres://relayport:hidden-password@127.0.0.1:{free_port()}/relayport"
    done = deployment.run("doctor", env={"DATABASE_URL": down}, check=False)
    assert done.returncode == 1
    assert "Start Postgres, or correct DATABASE_URL." in done.stdout
    assert "hidden-password" not in done.stdout + done.stderr
