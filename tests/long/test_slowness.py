"""Slowness and suspension that outlast a deadline, and are no stall."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

from lab.model_disk import model_filesystem
from lab.shell import BINARY, report, sh, wait_for
from system.patient import MIB, Patient, quick, sectors_written, target


def test_restarts_during_the_first_fill_are_charged_what_they_write_and_the_fill_goes_on(folder, model):
    disk, speed = model
    speed.iops, speed.bytes_per_second = 100, 5e6
    scratch = disk.path / ".diskprobe/direct"
    config = quick(target("sick", disk.path), file_size="24MiB", interval="1h", heartbeat="off")
    before = sectors_written(disk.device)
    with Patient(folder, config=config) as daemon:
        for size in range(2, 20, 3):
            wait_for(lambda: scratch.stat().st_size >= size * MIB, "the fill to go on")  # noqa: B023
            daemon.stop()
            daemon.start()
        daemon.is_well()
        spent = daemon.metrics().value("diskprobe_budget_spent_bytes")
    assert 24 * MIB <= spent <= 32 * MIB
    assert (sectors_written(disk.device) - before) * 512 <= 34 * MIB


def test_a_sync_that_takes_long_and_gets_on_is_no_stall(folder, model):
    disk, speed = model
    config = folder / "config.yaml"
    burst = {"name": "burst", "pattern": "sequential_write", "operations": 768}
    targets = [{"path": str(disk.path), "workloads": ["burst"]}]
    config.write_text(
        json.dumps({"stall_after": "2s", "file_size": "12MiB", "workloads": [burst], "targets": targets})
    )
    speed.bytes_per_second = 2.5e6
    (result,) = report("probe", "--config", config, "--runs", 1)["results"]
    assert result["sync_seconds"] > 4.5


def test_the_daemons_own_suspension_is_no_stall_and_no_slow_run(folder, model):
    disk, speed = model
    speed.request_seconds = 0.01
    config = quick(target("sick", disk.path), interval="10ms", stall_after="2s", heartbeat="off")
    with Patient(folder, config=config) as daemon:
        daemon.goes_on_probing("sick")
        for _ in range(2):
            processes = [daemon.process.pid, *wait_for(daemon.children, "a child")]
            for how in signal.SIGSTOP, signal.SIGCONT:
                sh("kill", f"-{how.value}", *processes, check=False)
                time.sleep(3.5 * (how == signal.SIGSTOP))
            daemon.goes_on_probing("sick")
        assert daemon.metrics().value("diskprobe_runs_total", outcome="stalled") == 0
        assert max(run["timing"]["seconds"] for run in daemon.history() if "timing" in run) < 3


def test_a_one_off_probe_runs_again_what_its_own_suspension_spoilt(model):
    disk, speed = model
    speed.request_seconds = 0.01
    flags = ("--workload", "direct_read_1", "--file-size", "1MiB", "--runs", "1", "--duration", "3s")
    command = [BINARY, "probe", disk.path, *flags, "--format", "json"]
    reads = Path("/sys/block", disk.device.name, "stat")
    before = int(reads.read_text().split()[0])
    with subprocess.Popen(command, stdout=subprocess.PIPE) as probe:
        wait_for(lambda: int(reads.read_text().split()[0]) > before + 20, "the run")
        children = sh("pgrep", "-P", probe.pid).stdout.split()
        sh("kill", "-STOP", probe.pid, *children)
        time.sleep(6)
        sh("kill", "-CONT", probe.pid, *children)
        (run,) = json.load(probe.stdout)["results"][0]["runs"]
    assert 3 <= run["timing"]["seconds"] < 5


def test_a_target_that_is_removed_while_it_waits_for_its_turn_is_not_probed(folder):
    with model_filesystem(folder / "data") as (disk, speed):
        speed.bytes_per_second = 4e6
        paths = [disk.path / name for name in ("first", "second")]
        for path in paths:
            path.mkdir()
        first, second = (target(path.name, path, file_size="8MiB", heartbeat="off") for path in paths)
        with Patient(folder, config=quick(first)) as daemon:
            wait_for((paths[0] / ".diskprobe/direct").exists, "the first target's fill")
            daemon.reload(quick(first, second))
            wait_for(lambda: daemon.status()["targets"][1]["fstype"], "the second target to be placed")
            daemon.reload(quick(first))
            daemon.goes_on_probing("first")
            assert os.listdir(paths[1]) == []
