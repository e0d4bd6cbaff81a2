"""Each URL works or is refused at start, no message holds its password, and TLS is verified."""

import os
import runpy
import traceback

import pytest
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.db.utils import ConnectionHandler
from django.http import HttpResponse
from django.middleware.security import SecurityMiddleware
from django.urls import get_resolver

from relayport.local.data_dir import new_secrets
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
    # django.contrib.postgres looks a new connection up by its alias, which must be a known one.
    pooled = ConnectionHandler({"default": config})["default"]
    try:
        with pooled.cursor() as cursor:
            cursor.execute("SHOW application_name")
            assert cursor.fetchone() == ("sample",)
    finally:
        pooled.close()
        pooled.close_pool()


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
