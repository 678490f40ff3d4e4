"""The shipped configs for HAProxy and node-problem-detector, on a disk that slows and then hangs."""

import contextlib
import json
import socket
import socketserver
import threading

from lab.disks import filesystem
from lab.shell import REPO, background, diskprobe, free_port, sh, wait_for
from system.patient import FREEZE_AT_ONCE, Patient, quick, target

PRIMARY, STANDBY = "127.0.0.1", "127.0.0.2"
READS = {"name": "reads", "pattern": "random_read", "direct": True, "operations": 4, "max_duration": "200ms"}
DETECTOR = json.loads((REPO / "config/node-problem-detector.json").read_text())


class Service(socketserver.TCPServer):
    """Tells each client its own address, and counts them."""

    allow_reuse_address = True
    clients = 0

    def finish_request(self, request, client_address):
        self.clients += 1
        with contextlib.suppress(OSError):
            request.sendall(self.server_address[0].encode())


@contextlib.contextmanager
def service(host, port):
    with Service((host, port), socketserver.BaseRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def daemon_on(host, port, folder, path):
    config = quick(
        target("data", path, workloads=["reads"]),
        workloads=[READS],
        detector=FREEZE_AT_ONCE,
        stall_after="2s",
        heartbeat="off",
        discover={"include": [path]},
    )
    daemon = Patient(folder, config=config, state=folder / f"state-{host}")
    daemon.command[daemon.command.index(daemon.address)] = daemon.address = f"{host}:{port}"
    return daemon


def haproxy(folder, front_port, service_port, daemon_port):
    config = (REPO / "config/haproxy.cfg").read_text()
    for shipped, ours in {
        "port 10390": f"port {daemon_port}",
        "127.0.0.1:8000": f"127.0.0.1:{front_port}",
        "192.0.2.1:8080": f"{PRIMARY}:{service_port}",
        "192.0.2.2:8080": f"{STANDBY}:{service_port}",
        "inter 2s": "inter 150ms",
    }.items():
        assert shipped in config
        config = config.replace(shipped, ours)
    (folder / "haproxy.cfg").write_text(config)
    return background("haproxy", "-db", "-f", folder / "haproxy.cfg", log=folder / "haproxy.log")


def served_by(port):
    with socket.create_connection(("127.0.0.1", port), timeout=10) as connection:
        return connection.recv(100).decode()


def codes(daemon, saying):
    """The exit codes for a monitoring plugin and for node-problem-detector, whose lines both say this."""
    [rule] = DETECTOR["rules"]
    plugin = daemon.control("check")
    detector = diskprobe(*(daemon.state if word == "/var/lib/diskprobe" else word for word in rule["args"]))
    [long], [short] = plugin.stdout.splitlines(), detector.stdout.splitlines()
    assert long.startswith(f"DISKPROBE {['OK', 'WARNING', 'CRITICAL', 'UNKNOWN'][plugin.returncode]} - ")
    assert saying in long and saying in short
    assert ("| filesystems=1 " in long) == (daemon.process.poll() is None)
    assert "|" not in short and len(short.encode()) <= DETECTOR["pluginConfig"]["max_output_length"]
    return plugin.returncode, detector.returncode


def route(daemon, query):
    url = f"http://{daemon.address}/api/v1/check?{query}"
    return int(sh("curl", "-s", "--noproxy", "*", "-o", "/dev/null", "-w", "%{http_code}", url).stdout)


def test_a_slow_primary_keeps_its_traffic_and_a_hung_one_loses_it(folder, model):
    disk, speed = model
    speed.request_seconds = 0.005
    front_port, service_port, daemon_port = free_port(), free_port(), free_port()
    with (
        filesystem(folder / "spare", size_mib=64) as spare,
        daemon_on(PRIMARY, daemon_port, folder, disk.path) as daemon,
        daemon_on(STANDBY, daemon_port, folder, spare.path),
        service(PRIMARY, service_port) as primary,
        service(STANDBY, service_port),
        haproxy(folder, front_port, service_port, daemon_port),
    ):
        daemon.frozen_baselines()

        speed.request_seconds = 0.12
        daemon.wait_for_verdict("collapsed", ["reads"])
        # A check reaches the service only after diskprobe has said 200.
        checks = primary.clients
        wait_for(lambda: primary.clients > checks + 5, "checks that pass", 10)
        assert served_by(front_port) == PRIMARY
        assert codes(daemon, "data is collapsed") == (2, 0)
        assert route(daemon, "target=data&fail_on=collapsed") == 503

        speed.hangs = True
        try:
            wait_for(lambda: served_by(front_port) == STANDBY, "the failover", 20)
            assert route(daemon, "target=data") == 503
            assert codes(daemon, "data is stalled") == (2, 1)
        finally:
            speed.lift_limits()
        wait_for(lambda: served_by(front_port) == PRIMARY, "the primary to be back", 20)

        daemon.stop()
        assert codes(daemon, "no daemon") == (3, 2)
