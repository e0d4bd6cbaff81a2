"""Each URL works or is refused at start, no message holds its password, and TLS is verified."""

import os
import runpy
import traceback
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
import redis
from celery import Celery
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.db.utils import ConnectionHandler
from django.http import HttpResponse
from django.middleware.security import SecurityMiddleware
from django.urls import get_resolver
from kombu.exceptions import OperationalError

from relayport.local.binaries import redis_program
from relayport.local.data_dir import new_secrets
from relayport.local.processes import Child, free_port, port_is_free
from relayport_tenants.base import redis_client
from tests.fixtures.deployment import CHECKOUT

ADDRESSES = {
    "DATABASE_URL": "postgres://relayport@127.0.0.1:1/relayport",
    "REDIS_URL": "redis://127.0.0.1:1/0",
    "RELAYPORT_PUBLIC_URL": "https://connect.example.com",
}


@pytest.fixture
def production(monkeypatch):
    """The settings that these variables give."""

    def load(**variables):
        with monkeypatch.context() as patch:
            for name, value in (new_secrets() | ADDRESSES | variables).items():
                patch.setitem(os.environ, name, value)
            return runpy.run_path(CHECKOUT / "platform/relayport/settings/production.py")

    return load


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("REDIS_URL", "sentinel://:hidden@a:26379;sentinel://:hidden@b:26379", "redis://"),
        ("REDIS_URL", "amqp://guest:hidden@broker//", "redis://"),
        ("REDIS_URL", "redis://:hidden@cache/0?conn_max_age=600", "conn_max_age"),
        ("REDIS_URL", "redis://:hidden@cache/zero", "number"),
        ("REDIS_URL", "redis://:hidden@cache/0?socket_timeout=soon", "socket_timeout"),
        ("REDIS_URL", "redis://:hidden@cache/0?ssl_cert_reqs=required", "rediss://"),
        ("REDIS_URL", "rediss://:hidden@cache/0?ssl_cert_reqs=requierd", "ssl_cert_reqs"),
        ("REDIS_URL", "rediss://:hidden@cache/0?ssl_ca_certs=/no/such.pem", "readable"),
        ("REDIS_URL", "redis://:12/hidden@cache/0", "percent-encoded"),
        ("REDIS_URL", "redis://:12?hidden=a@cache/0", "percent-encoded"),
        ("REDIS_URL", "redis://:hidden#a@cache/0", "percent-encoded"),
        ("DATABASE_URL", "postgres://user:12/hidden@db/name", "percent-encoded"),
        ("DATABASE_URL", "postgres://user:hidden@db", "name"),
        ("DATABASE_URL", "postgres://user:hidden@db/name?pgbouncer=true", "pgbouncer"),
        ("DATABASE_URL", "postgres://user:hidden@db/name?autocommit=False", "autocommit"),
        ("DATABASE_URL", "postgres://user:hidden@db/name?sslmode=true", "verify-full"),
        ("DATABASE_URL", "postgres://user:hidden@db/name?connect_timeout=5s", "number"),
        ("EMAIL_URL", "smtp://user:hidden/a@mail:587", "percent-encoded"),
        ("RELAYPORT_TRUSTED_PROXIES", "10.0.0.0/8", "number"),
    ],
)
def test_what_cannot_work_is_refused_without_its_password(production, name, value, cause):
    with pytest.raises(ImproperlyConfigured, match=f"{name}.*{cause}") as raised:
        production(**{name: value})
    assert "hidden" not in "".join(traceback.format_exception(raised.value))


def test_the_options_of_hosting_platforms_work_with_the_pool(production, settings, db):
    ours = settings.DATABASES["default"]
    url = "postgres://{USER}:{PASSWORD}@{HOST}:{PORT}/{NAME}".format(**ours)
    options = "conn_max_age=600&CONN_HEALTH_CHECKS=true&sslmode=prefer&application_name=sample"
    config = production(DATABASE_URL=f"{url}?{options}")["DATABASES"]["default"]
    config["OPTIONS"]["pool"] = {"min_size": 1}
    pooled = ConnectionHandler({"default": {}, "pooled": config})["pooled"]
    try:
        with pooled.cursor() as cursor:
            cursor.execute("SHOW application_name")
            assert cursor.fetchone() == ("sample",)
    finally:
        pooled.close()
        pooled.close_pool()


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


@pytest.mark.parametrize(
    ("asked", "added"),
    [
        ({}, ""),
        ({"RELAYPORT_HSTS_INCLUDE_SUBDOMAINS": "on"}, "; includeSubDomains"),
        ({"RELAYPORT_HSTS_PRELOAD": "on"}, "; preload"),
    ],
)
def test_hsts_binds_only_our_own_host_unless_asked(production, settings, rf, asked, added):
    for name, value in production(**asked).items():
        if name.startswith("SECURE_HSTS"):
            setattr(settings, name, value)
    response = SecurityMiddleware(lambda request: HttpResponse())(rf.get("/", secure=True))
    assert response["Strict-Transport-Security"] == f"max-age=31536000{added}"


@pytest.mark.parametrize(
    ("name", "value"),
    [("RELAYPORT_CALL_SECONDS", "soon"), ("RELAYPORT_REQUIRE_SECOND_FACTOR", "required")],
)
def test_a_setting_that_cannot_be_read_is_refused_at_start(monkeypatch, name, value):
    get_resolver().url_patterns  # noqa: B018  (as a command does, which declares the settings)
    assert not checks.run_checks(tags=["relayport"])
    monkeypatch.setenv(name, value)
    assert [fault.msg.split()[0] for fault in checks.run_checks(tags=["relayport"])] == [name]
