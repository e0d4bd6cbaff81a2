"""The address check, as a pure function: nothing here opens a connection or looks up a name."""

from ipaddress import IPv6Address, ip_network

import pytest
from django.core.exceptions import ImproperlyConfigured
from hypothesis import given
from hypothesis import strategies as st

from relayport_tenants.models import Tenant
from relayport_tenants.outbound import Refused
from relayport_tenants.outbound.addresses import AddressRules, rules_for
from relayport_tenants.outbound.urls import parse_url

EVERYTHING = AddressRules((ip_network("0.0.0.0/0"), ip_network("::/0")))


@pytest.mark.parametrize("address", ["8.8.8.8", "2606:4700::1111", "64:ff9b::808:808"])
def test_public_addresses_need_no_setting(address):
    assert AddressRules().refusal(address, 443) is None


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.0.0.1", "172.16.0.1", "192.168.1.1", "100.64.0.1", "198.18.0.1"),
        *("192.0.0.8", "::1", "fd12::1", "fec0::1", "::ffff:127.0.0.1", "64:ff9b::a00:1"),
        *("2002:a00:1::", "::a00:1", "::ffff:0:a00:1", "64:ff9b:1::1", "2001::1"),
    ],
)
def test_a_private_address_is_refused_with_the_setting_that_allows_it(address):
    assert "RELAYPORT_OUTBOUND_ALLOW" in AddressRules().refusal(address, 443)
    assert EVERYTHING.refusal(address, 443) is None


@pytest.mark.parametrize(
    "address",
    [
        *("169.254.169.254", "::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe", "fe80::1%eth0"),
        *("100.100.100.200", "168.63.129.16", "fd00:ec2::254", "0.0.0.0", "::", "224.0.0.1"),
    ],
)
def test_no_setting_allows_link_local_and_metadata_addresses(address):
    assert "No setting allows it" in EVERYTHING.refusal(address, 80)


@given(st.ip_addresses(v=4))
def test_an_ipv6_spelling_gets_the_verdict_of_its_ipv4_address(address):
    six_to_four = IPv6Address((0x2002 << 112) | (int(address) << 80))
    for spelling in (f"::ffff:{address}", f"64:ff9b::{address}", str(six_to_four)):
        assert AddressRules().refusal(spelling, 80) == AddressRules().refusal(str(address), 80)


def test_our_own_postgres_and_redis_ports_are_never_allowed(settings):
    settings.RELAYPORT_OUTBOUND_ALLOW = ["127.0.0.0/8"]
    settings.REDIS_URL = "redis://cache.example:7001/0"
    for port in (int(settings.DATABASES["default"]["PORT"]), 7001):
        assert "Postgres or Redis" in rules_for(None).refusal("127.0.0.1", port)
    assert rules_for(None).refusal("127.0.0.1", 7002) is None


def test_a_tenant_adds_to_the_list_for_itself_alone(settings):
    settings.RELAYPORT_OUTBOUND_ALLOW = [" 10.1.0.0/16"]
    rules = rules_for(Tenant(outbound_allow=["10.2.0.7"]))
    assert rules.refusal("10.1.0.7", 80) is None
    assert rules.refusal("10.2.0.7", 80) is None
    assert rules.refusal("10.2.0.8", 80)
    assert rules_for(Tenant()).refusal("10.2.0.7", 80)


def test_a_bad_allow_list_names_the_setting(settings):
    settings.RELAYPORT_OUTBOUND_ALLOW = ["intranet"]
    with pytest.raises(ImproperlyConfigured, match="RELAYPORT_OUTBOUND_ALLOW"):
        rules_for(None)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("ftp://a.example/", "http://"),
        ("a.example/hook", "http://"),
        ("http:///hook", "name a host"),
        ("http://a.example:99999/", "port"),
        ("http://a.example:0/", "port"),
        ("http://a.example:x/", "not a valid URL"),
        ("http://a..example/", "not a valid URL"),
        ("http://a.example/\0", "not a valid URL"),
        ("http://a.example/\ud800", "not a valid URL"),
        ("http://a b.example/", "space"),
        ("https://me:secret@a.example/", "password"),
    ],
)
def test_a_bad_url_is_refused_with_its_cause(url, cause):
    with pytest.raises(Refused, match=cause):
        parse_url(url)
