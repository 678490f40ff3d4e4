"""Clients that only the server's 12 s timeout ends. tests/daemon has the other rude ones."""

import contextlib
import socket

from lab.daemon import Daemon
from lab.shell import wait_for


def connect(daemon):
    return socket.create_connection(("127.0.0.1", daemon.port), timeout=30)


def answer(client):
    """All that comes until the server hangs up."""
    received = b""
    with contextlib.suppress(ConnectionResetError):
        while more := client.recv(65536):
            received += more
    return received


def test_idle_and_dripping_clients_are_hung_up_on(folder):
    with Daemon(folder) as daemon, connect(daemon) as idle, connect(daemon) as dripping:
        dripping.sendall(b"GET /metrics HTTP/1.1\r\nX-Slow: ")

        def drip():
            assert "diskprobe_build_info" in daemon.get("/metrics")
            try:
                dripping.sendall(b"a")
            except ConnectionError:
                return True

        wait_for(drip, "the server to hang up", 25)
        assert b"200 OK" not in answer(idle)
