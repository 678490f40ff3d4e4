"""Storage that does not answer."""

import contextlib
import ctypes
import fcntl
import os
import socket
import subprocess

from faults.patient import Patient, patient, quick, target
from lab.disks import loop_device, mounted
from lab.shell import report, sh, wait_for

STALLED = "stalled/deadline"
BLOCKED = "stalled/earlier_run_stuck"
SHORT = {"stall_after": "3s"}


@contextlib.contextmanager
def frozen(path):
    """Writers wait, and survive SIGKILL."""
    sh("fsfreeze", "-f", path)
    try:
        yield
    finally:
        sh("fsfreeze", "-u", path)


@contextlib.contextmanager
def silent_server(path):
    """A FUSE mount that nobody serves. As with a lost NFS server, even `stat` waits, until it is killed."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/dev/fuse", "r+b", buffering=0) as channel:
        options = f"fd={channel.fileno()},rootmode=40000,user_id=0,group_id=0".encode()
        assert libc.mount(b"silent", bytes(path), b"fuse", 0, options) == 0, os.strerror(ctypes.get_errno())
        try:
            yield
        finally:
            lazily = 2
            assert libc.umount2(bytes(path), lazily) == 0


def stops_and_frees_its_port(daemon):
    # `stop` allows 5 seconds.
    assert daemon.stop() == 0
    socket.create_server(("127.0.0.1", daemon.port)).close()


def wait_for_stall(daemon, timeout=30):
    wait_for(daemon.stall_seconds, "a stall", timeout)


def test_a_frozen_filesystem_stalls_within_30_seconds_and_its_neighbour_on_the_disk_is_probed(folder):
    with loop_device(folder / "disk.img") as disk, contextlib.ExitStack() as stack:
        filesystems = []
        for number, name in enumerate(["sick", "well"], 1):
            sh("addpart", disk, number, number * 200_000, 200_000)
            filesystems.append(
                stack.enter_context(mounted(disk.with_name(f"{disk.name}p{number}"), folder / name))
            )
        config = quick(*(target(each.path.name, each.path) for each in filesystems))
        daemon = stack.enter_context(Patient(folder, config=config))
        daemon.is_well()
        daemon.is_well("well")
        assert {each.labels["device"] for each in daemon.metrics().series("diskprobe_target_disk_info")} == {
            disk.name
        }
        with frozen(folder / "sick"):
            wait_for_stall(daemon)
            assert 20 <= daemon.stall_seconds() <= 30
            metrics = daemon.metrics()
            assert metrics.series(
                "diskprobe_last_run_info", target="sick", outcome="stalled", reason="deadline"
            )
            assert not metrics.series("diskprobe_throughput_bytes_per_second", target="sick")
            daemon.goes_on_probing()
            for _ in range(100):
                daemon.get("/metrics")
            results = report("probe", folder / "sick", code=1)["results"]
            assert {result["reason"] for result in results} == {"earlier_run_stuck"}
            assert len(daemon.stuck_children()) == 1
        wait_for(lambda: daemon.stall_seconds() == 0, "the stall to end")
        daemon.is_well()


def test_restarts_on_a_frozen_filesystem_add_no_stuck_child_and_keep_the_stalls_age(folder, ext4):
    with patient(folder, ext4.path, config=SHORT) as daemon:
        daemon.is_well()
        with frozen(ext4.path):
            wait_for_stall(daemon)
            stuck = daemon.stuck_children()
            assert len(stuck) == 1
            for _ in range(3):
                age = daemon.stall_seconds()
                stops_and_frees_its_port(daemon)
                daemon.start()
                daemon.shows(BLOCKED, BLOCKED)
                # The holder's promise is rounded up, and covers the run's own 2 seconds.
                assert daemon.stall_seconds() > max(age - 4, 0)
            daemon.goes_on_probing()
            assert daemon.stuck_children() == stuck
        wait_for(lambda: daemon.stall_seconds() == 0, "the stall to end")
        daemon.is_well()
        assert not stuck & daemon.children()


def test_a_frozen_state_folder_costs_one_more_stuck_process(folder, ext4):
    with patient(folder, ext4.path, config=SHORT, state=ext4.path / "state") as daemon:
        daemon.wait_for_verdict("healthy", ["direct_read_1"])
        daemon.control("history")
        with frozen(ext4.path):
            wait_for_stall(daemon)
            daemon.wait_for_state(0)
            assert "does not answer" in daemon.status()["state_error"]
            stuck = daemon.stuck_children()
            assert len(stuck) == 2
            for _ in range(2):
                stops_and_frees_its_port(daemon)
                daemon.start()
                assert daemon.metrics().value("diskprobe_baseline_bytes_per_second")
                daemon.shows(BLOCKED, BLOCKED)
                daemon.wait_for_state(0)
            daemon.goes_on_probing()
            assert "stalled" in daemon.control("status").stdout
            assert daemon.stuck_children() == stuck
        daemon.wait_for_state(1)
        wait_for(lambda: daemon.stall_seconds() == 0, "the stall to end")
        daemon.is_well()


def test_a_stall_keeps_ageing_though_each_child_can_be_killed(folder, ext4):
    with patient(folder, ext4.path, config={"stall_after": "2s"}) as daemon:
        daemon.is_well()
        with silent_server(ext4.path):
            daemon.shows(STALLED, STALLED)
            wait_for_stall(daemon)
            ages = []
            wait_for(lambda: ages.append(daemon.stall_seconds()) or ages[-1] > 6, "the stall to age", 20)
            assert ages == sorted(ages)
            daemon.goes_on_probing()
            stops_and_frees_its_port(daemon)
            daemon.start()
            daemon.goes_on_probing(runs=2)
            stops_and_frees_its_port(daemon)
            wait_for(lambda: not daemon.children(), "the children to end with their daemon", 5)
            daemon.start()
            wait_for_stall(daemon)
        wait_for(lambda: daemon.stall_seconds() == 0, "the stall to end")
        daemon.is_well()


def test_a_state_folder_that_cannot_even_be_read_stops_neither_probes_nor_shutdown(folder, ext4):
    (folder / "silent").mkdir()
    with (
        silent_server(folder / "silent"),
        patient(folder, ext4.path, state=folder / "silent/state") as daemon,
    ):
        daemon.wait_for_state(0)
        daemon.is_well()
        stops_and_frees_its_port(daemon)
        wait_for(lambda: not daemon.children(), "the children to end with their daemon", 5)


def test_a_log_that_nobody_reads_stops_nothing(folder, ext4):
    daemon = Patient(folder, "--log.level", "debug", config=quick(target("sick", ext4.path), interval="10ms"))
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    daemon.process = subprocess.Popen(map(str, daemon.command), stderr=writer)
    try:
        wait_for(lambda: daemon.get("/-/ready"), "the daemon to be ready", 20)
        daemon.goes_on_probing("sick", runs=10)
        stops_and_frees_its_port(daemon)
    finally:
        daemon.process.kill()
        os.close(reader)
        os.close(writer)
