"""Celery and our own client verify a Redis's certificate."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
import redis
from celery import Celery
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from kombu.exceptions import OperationalError

from relayport.local.binaries import redis_program
from relayport.local.processes import Child, free_port, port_is_free
from relayport_tenants.base import redis_client
from tests.platform.settings import test_service_urls

production = test_service_urls.production


@pytest.fixture(scope="module")
def tls_redis(tmp_path_factory):
    """A Redis's port, and its certificate, which is its own CA and names only 127.0.0.1."""
    folder, port = tmp_path_factory.mktemp("tls"), free_port()
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    names = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
    pem, path, log = serialization.Encoding.PEM, folder / "redis.pem", folder / "log"
    path.write_bytes(
        builder.add_extension(names, False).sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    (folder / "redis.conf").write_text(
        f'bind 127.0.0.1\nport 0\ntls-port {port}\ntls-auth-clients no\nsave ""\nlogfile {log}\n'
        f"tls-cert-file {path}\ntls-key-file {path}\nrequirepass pass;word\n"
    )
    server = Child("redis", [redis_program(), folder / "redis.conf"], cwd=folder)
    server.start()
    try:
        server.wait_until_ready(lambda: log.exists() and not port_is_free(port), log)
        yield port, path
    finally:
        server.stop()


def reach_with_celery(settings):
    with Celery(set_as_current=False, fixups=[]) as app:
        app.config_from_object(settings, namespace="CELERY")
        with app.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
            return connection.default_channel.client.ping()


def reach_directly(settings):
    with redis_client.connect(settings["REDIS_URL"], 10) as client:
        return client.ping()


@pytest.mark.parametrize("reach", [reach_with_celery, reach_directly])
def test_the_certificate_and_its_host_name_are_verified(production, tls_redis, reach):
    port, authority = tls_redis

    def settings(host, options):
        return production(REDIS_URL=f"rediss://:pass;word@{host}:{port}/1?{options}")

    assert reach(settings("127.0.0.1", f"ssl_ca_certs={authority}&health_check_interval=30"))
    assert reach(settings("127.0.0.1", "ssl_cert_reqs=CERT_NONE"))
    for host, options in (("127.0.0.1", ""), ("localhost", f"ssl_ca_certs={authority}")):
        with pytest.raises((OperationalError, redis.ConnectionError), match="verify failed"):
            reach(settings(host, options))
