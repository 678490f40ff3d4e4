"""A disk of 100 operations and 5 MB a second: the probe fits itself to it, and stops when it is told."""

from pathlib import Path

import pytest

from lab.daemon import DEFAULTS
from lab.shell import background, report, sh, wait_for
from system.patient import MIB, READ, Patient, quick, target


def slow_down(speed):
    speed.iops, speed.bytes_per_second = 100, 5e6


def runs_of(daemon):
    return [run for run in daemon.history() if "timing" in run]


def test_a_round_asks_for_few_operations_and_a_brief_run_gives_the_number_of_a_long_one(folder, model):
    disk, speed = model
    config = {"file_size": "2MiB", "heartbeat": "off", "targets": [{"path": disk.path}]}
    slow_down(speed)
    with Patient(folder, config=config) as daemon:
        wait_for(lambda: len(daemon.metrics().series("diskprobe_last_run_info")) == len(DEFAULTS), "a round")
        runs = {run["workload"]: run for run in runs_of(daemon)}
    # What the disk is asked for, which the machine's own noise can only lower.
    direct = [run["timing"] for run in runs.values() if run["evidence"]["direct"]]
    assert sum(max(each["operations"] / 100, each["read_bytes"] / 5e6) for each in direct) < 1.7
    assert runs["buffered_fsync_4"]["timing"]["operations"] <= 32
    brief = runs["direct_write_1"]
    write, sync = (
        brief["timing"][op]["total_seconds"] / brief["timing"][op]["count"] for op in ("write", "sync")
    )
    assert brief["timing"]["operations"] < 20
    assert brief["bytes_per_second"] == pytest.approx(100 * 16384 / (100 * write + sync), rel=0.05)


def test_a_pause_ends_the_io_before_it_returns(folder, model):
    disk, speed = model
    slow_down(speed)
    with Patient(
        folder, config=quick(target("sick", disk.path), file_size="64MiB", heartbeat="20ms")
    ) as daemon:
        wait_for(lambda: (disk.path / ".diskprobe/direct").stat().st_size > MIB, "the fill")
        assert daemon.control("pause").returncode == 0
        assert daemon.children() | daemon.children("diskprobe-beat") == set()
        sh("umount", disk.path)
        assert daemon.metrics().value("diskprobe_written_bytes_total") < 32 * MIB


def test_a_run_counts_the_work_of_another_user_of_the_disk(folder, model):
    disk, speed = model
    speed.request_seconds = 0.002
    job = ("--name=neighbour", f"--filename={disk.device}", "--readonly", "--rw=randread", "--direct=1")
    reads = Path("/sys/block", disk.device.name, "stat")
    before = int(reads.read_text().split()[0])
    with background("fio", *job, "--thread", "--time_based", "--runtime=100", log=folder / "fio.log"):
        wait_for(lambda: int(reads.read_text().split()[0]) > before + 50, "fio to read")
        found = report("probe", disk.path, "--workload", READ, "--runs", 1, "--file-size", "1MiB")
    assert found["results"][0]["runs"][0]["evidence"]["load"]["foreign_requests_per_second"] > 20
