import pytest
from django.db import connection

from relayport.local.processes import free_port
from relayport.settings.services import database
from tests.fixtures.services import pgbouncer
from tests.platform.server import test_database_waits
from tests.platform.server.test_database_waits import run

pytestmark = pytest.mark.django_db(transaction=True)

relay = test_database_waits.relay
connect = test_database_waits.connect


@pytest.mark.needs("pgbouncer")
def test_a_statement_may_take_longer_than_the_silence_behind_pgbouncer(connect, settings):
    settings.RELAYPORT_DATABASE_SILENCE_SECONDS = 2.5
    url = "postgres://{USER}:{PASSWORD}@{HOST}:{PORT}/{NAME}".format(**connection.settings_dict)
    with pgbouncer(url, free_port()) as bounced:
        assert run(connect(**database(bounced)), "SELECT 1 FROM pg_sleep(4)") == 1
