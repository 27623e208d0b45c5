import socket

import pytest

from gazeline.machine import require_free_port, reserve_port


def test_a_reserved_port_is_free_for_a_server_and_offered_to_nobody_else():
    ports = [reserve_port() for _ in range(300)]
    assert len(set(ports)) == len(ports)
    require_free_port(ports[0])
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", ports[0]))
