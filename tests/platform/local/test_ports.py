import socket

import pytest

from relayport.local import processes
from relayport.local.processes import LOOPBACK, free_port


def test_a_chosen_port_is_claimed_in_a_way_that_every_process_sees():
    port = free_port()
    with socket.socket(type=socket.SOCK_DGRAM) as other, pytest.raises(OSError, match="in use"):
        other.bind((LOOPBACK, port))
    socket.create_server((LOOPBACK, port)).close()


def test_a_port_that_was_chosen_but_is_not_yet_listened_on_is_passed_over(monkeypatch):
    chosen = free_port()
    monkeypatch.setattr(processes, "SERVICE_PORTS", [chosen] * 99 + [0])
    assert free_port() != chosen
