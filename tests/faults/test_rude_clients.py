"""Clients that are slow, idle, oversized or many."""

import contextlib
import resource
import socket

import pytest

from faults.patient import Patient, quick, target
from lab.shell import wait_for

MIB = 1 << 20
REQUEST = b"GET /metrics HTTP/1.1\r\nHost: test\r\n\r\n"
MANNERS = {
    "idle": b"",
    "idle after a request": b"GET /-/healthy HTTP/1.1\r\nHost: test\r\n\r\n",
    "half a header": b"GET /metrics HTTP/1.1\r\nX-Slow: " + b"a" * 12000,
    "half a body": b"GET /metrics HTTP/1.1\r\nContent-Length: 999999999999\r\n\r\n" + b"a" * 12000,
    "never reading": REQUEST * 10,
}


@pytest.fixture
def daemon(folder, ext4):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with Patient(
        folder, config=quick(target("sick", ext4.path)), wrapper=["prlimit", "--nofile=1024"]
    ) as started:
        started.is_well()
        yield started


def connect(daemon):
    return socket.create_connection(("127.0.0.1", daemon.port), timeout=30)


def answer(client):
    """All that comes until the server hangs up."""
    received = b""
    with contextlib.suppress(ConnectionResetError):
        while more := client.recv(65536):
            received += more
    return received


def test_scrapes_and_probes_go_on_in_bounded_memory_among_1000_connections(daemon):
    at_rest = daemon.metrics().value("process_resident_memory_bytes")
    for manner, sent in MANNERS.items():
        with contextlib.ExitStack() as clients:
            for number in range(1000):
                clients.enter_context(connect(daemon)).sendall(sent)
                if number % 250 == 0:
                    assert "diskprobe_build_info" in daemon.get("/metrics"), manner
            daemon.goes_on_probing("sick")
            assert daemon.metrics().value("process_open_fds") < 300, manner
    assert daemon.peak_memory() < at_rest + 24 * MIB
    assert daemon.metrics().value("diskprobe_runs_total", outcome="failed") == 0
    wait_for(lambda: daemon.metrics().value("process_open_fds") < 30, "the connections to close")


def test_idle_and_dripping_clients_are_hung_up_on(daemon):
    with connect(daemon) as idle, connect(daemon) as dripping:
        dripping.sendall(b"GET /metrics HTTP/1.1\r\nX-Slow: ")

        def drip():
            assert "diskprobe_build_info" in daemon.get("/metrics")
            try:
                dripping.sendall(b"a")
            except ConnectionError:
                return True

        wait_for(drip, "the server to hang up", 25)
        assert b"200 OK" not in answer(idle)


@pytest.mark.parametrize(
    ("start", "code"),
    [
        (b"GET /", b"431"),
        (b"GET /metrics HTTP/1.1\r\nX-Long: ", b"431"),
        (b"POST /metrics HTTP/1.1\r\nContent-Length: 1073741824\r\n\r\n", b"405"),
        (b"\x16\x03\x01", b"400"),
    ],
)
def test_an_oversized_request_is_refused_and_not_read(daemon, start, code):
    at_rest = daemon.peak_memory()
    with connect(daemon) as client:
        with pytest.raises(ConnectionError):
            client.sendall(start + b"a" * 64 * MIB)
        assert answer(client).split()[1] == code
    assert daemon.peak_memory() < at_rest + 8 * MIB
    daemon.is_well()
