"""The workload that creates, renames and unlinks: its calls, its number, and what it leaves."""

import re
from pathlib import Path

import pytest

from lab.daemon import Daemon
from lab.disks import MKFS, filesystem
from lab.shell import BINARY, background, report, sh, wait_for

ONE_RUN = ("--workload", "metadata_1", "--runs", 1)


def test_it_makes_30_changes_for_each_sync_of_its_folder(folder, ext4):
    calls = "trace=openat,/^renameat,unlinkat,fsync"
    sh("strace", "-fyz", "-e", calls, "-o", folder / "trace", BINARY, "probe", ext4.path, *ONE_RUN)
    found = re.findall(
        rf"(open|rename|unlink|fsync)\w*\(\d+<{ext4.path}/.diskprobe>", (folder / "trace").read_text()
    )
    assert found == (["open", "rename", "unlink"] * 10 + ["fsync"]) * 2


@pytest.mark.parametrize("fstype", MKFS)
def test_it_is_durable_and_writes_little_at_the_device(folder, fstype):
    with filesystem(folder / "data", fstype) as made:
        found = report("probe", made.path, "--workload", "metadata_1", "--runs", 3)
        assert {path.name for path in made.path.iterdir()} <= {"lost+found"}
    assert found["findings"] == []
    run = found["results"][0]["runs"][-1]
    timing, (disk,) = run["timing"], run["evidence"]["disks"]
    assert run["bytes_per_second"] == pytest.approx(1000 * timing["operations"] / timing["seconds"], abs=1)
    assert disk["flushes"] >= timing["sync"]["count"]
    assert 0 < disk["written_bytes"] < 300 << 10


def test_its_own_commits_under_dirsync_are_not_taken_for_load(folder):
    with filesystem(folder / "data", options="dirsync") as made:
        (result,) = report("probe", made.path, "--workload", "metadata_1", "--runs", 3)["results"]
    assert min(run["evidence"]["load"]["foreign_bytes_per_second"] for run in result["runs"]) == 0


def test_it_clears_what_a_kill_left_and_is_charged(folder, ext4):
    scratch, precious = ext4.path / ".diskprobe", ext4.path / "precious"
    scratch.mkdir(0o700)
    precious.write_text("kept")
    (scratch / "created").symlink_to(precious)
    (scratch / "renamed").touch()
    workload = {"name": "ends_midway", "pattern": "metadata", "operations": 5}
    target = {"path": ext4.path, "workloads": ["ends_midway"], "heartbeat": "off"}
    config = {"workloads": [workload], "targets": [target]}
    with Daemon(folder, config=config) as daemon:
        wait_for(lambda: daemon.metrics().series("diskprobe_throughput_bytes_per_second"), "a run")
        assert daemon.metrics().value("diskprobe_written_bytes_total") == 5000
    assert [path.name for path in scratch.iterdir()] == ["budget"]
    assert precious.read_text() == "kept"


def test_a_probe_that_is_killed_midway_leaves_nothing(folder, ext4):
    stat, scratch = Path("/sys/block", ext4.device.name, "stat"), ext4.path / ".diskprobe"

    def writes():
        return int(stat.read_text().split()[4])

    before = writes()
    with background(BINARY, "probe", ext4.path, *ONE_RUN, "--duration", "60s", log=folder / "log") as probe:
        wait_for(lambda: scratch.exists() and writes() > before + 50, "the run")
        probe.kill()
        wait_for(lambda: not scratch.exists(), "the folder to go", 10)
