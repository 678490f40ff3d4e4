"""The suites, and block devices as targets."""

import hashlib
import json
import os
import re

import pytest

from lab.daemon import ADDED_READS, READS, Daemon
from lab.disks import loop_device, set_write_cache
from lab.shell import BINARY, diskprobe, report, sh, wait_for

SHORT = ("--duration", "30ms", "--runs", 1, "--file-size", "4MiB")
RUNGS = [f"commit_{name}" for name in ["no_sync", "batched", "fdatasync", "fsync", "o_dsync", "o_sync"]]


def ladder(path):
    (found,) = report("probe", path, "--suite", "durability", *SHORT)["durability"]
    return found, {rung["workload"]: rung for rung in found["rungs"]}


def test_each_rung_pays_its_flushes(ext4):
    found, rungs = ladder(ext4.path)
    assert list(rungs) == RUNGS and found["syncs_are_real"]
    assert all(rung["commits_per_second"] > 0 and rung["p99_seconds"] > 0 for rung in rungs.values())
    assert all(rungs[name]["flushes_per_commit"] >= 1 for name in RUNGS[2:])
    assert all(0 < rungs[name]["flushes_per_commit"] < 0.1 for name in RUNGS[:2])
    assert rungs["commit_fsync"]["power_cut_loses"] == "nothing"
    assert rungs["commit_batched"]["power_cut_loses"] == "up to 100 commits or 5 s"
    assert found["meets_etcd_limit"] == (found["etcd_p99_seconds"] < 0.010)


def test_each_rung_makes_the_calls_that_it_is_named_for(ext4, folder):
    trace = folder / "trace"
    strace = ("strace", "-fy", "-s", 0, "-e", "trace=openat,pwrite64,fsync,fdatasync", "-o", trace)
    sh(*strace, BINARY, "probe", ext4.path, "--suite", "durability", *SHORT)
    runs = re.split(r'openat\([^\n]*"once-buffered", (O_RDWR(?!\|O_CREAT)[A-Z_|]*)', trace.read_text())[1:]
    letters = {"pwrite64": "w", "fsync": "S", "fdatasync": "d"}
    expected = [("", "w+S"), ("", "(w{100}S)*(w{1,99}S)?"), ("", "(wd)+"), ("", "(wS)+")]
    expected += [("O_DSYNC", "w+"), ("O_SYNC", "w+")]
    for flags, text, (flag, pattern) in zip(runs[::2], runs[1::2], expected, strict=True):
        calls = "".join(letters[call] for call in re.findall(r"(\w+)\(\d+<[^>]*once-buffered>", text))
        assert "".join(re.findall(r"O_D?SYNC", flags)) == flag
        assert calls and re.fullmatch(pattern, calls), (pattern, calls)


def test_without_barriers_no_rung_is_durable_and_etcd_gets_no_pass(ext4):
    ext4.remount("barrier=0")
    found, rungs = ladder(ext4.path)
    assert found["syncs_are_real"] is False
    assert {rung["flushes_per_commit"] for rung in rungs.values()} == {0}
    assert all(rung["power_cut_loses"].startswith("anything") for rung in rungs.values())
    assert "meets the limit" not in diskprobe("probe", ext4.path, "--suite", "durability", *SHORT).stdout


def test_write_through_is_durable_only_on_a_condition(ext4):
    set_write_cache(ext4.device, "write through")
    table = diskprobe("probe", ext4.path, "--suite", "durability", *SHORT).stdout
    assert "only if the device's cache is off or protected" in table
    found, rungs = ladder(ext4.path)
    assert found["syncs_are_real"] is None
    assert {rung["power_cut_loses"] for rung in rungs.values()} == {"not known"}


def test_a_sync_mount_loses_nothing_on_any_rung(ext4):
    ext4.remount("sync")
    _, rungs = ladder(ext4.path)
    assert rungs["commit_no_sync"]["flushes_per_commit"] >= 1
    assert {rung["power_cut_loses"] for rung in rungs.values()} == {"nothing"}


@pytest.fixture
def device(folder):
    (folder / "disk.img").write_bytes(os.urandom(8 << 20))
    with loop_device(folder / "disk.img", 8) as made:
        before = hashlib.sha256(made.read_bytes()).digest()
        yield made
        assert hashlib.sha256(made.read_bytes()).digest() == before


def assert_opened_read_only(trace, device):
    opens = re.findall(rf"open.*?(O_[A-Z_|]+).* = \d+<{device}>", trace.read_text())
    assert any("O_DIRECT|" in flags + "|" for flags in opens)
    assert all(flags.startswith("O_RDONLY") for flags in opens), opens


@pytest.mark.parametrize(
    ("arguments", "measured", "code"),
    [
        ((), READS + ADDED_READS, 0),
        (("--suite", "upgrade"), READS + ADDED_READS, 0),
        (("--workload", "direct_read_1,direct_mixed_1,buffered_fsync_4,metadata_1"), READS[:1], 1),
    ],
)
def test_probe_only_reads_a_block_device(folder, device, arguments, measured, code):
    strace = ("strace", "-fy", "-e", "trace=/open", "-o", folder / "trace")
    done = sh(*strace, BINARY, "probe", device, *arguments, *SHORT, "--format", "json", check=False)
    assert done.returncode == code
    results = json.loads(done.stdout)["results"]
    assert [each["workload"] for each in results if each["bytes_per_second"]] == measured
    assert all(each["reason"] == "raw_device" for each in results[len(measured) :])
    assert_opened_read_only(folder / "trace", device)


def test_the_ladder_promises_nothing_of_a_block_device(device):
    done = diskprobe("probe", device, "--suite", "durability", *SHORT)
    assert done.returncode == 1 and "a block device gets direct read workloads only" in done.stdout
    assert "nothing" not in done.stdout


def test_the_daemon_only_reads_a_block_device(folder, device):
    strace = ("strace", "-Dfy", "-e", "trace=/open", "-o", folder / "trace")
    with Daemon(folder, device, "--interval", "200ms", wrapper=strace) as daemon:
        wait_for(lambda: daemon.metrics().series("diskprobe_throughput_bytes_per_second")[3:], "four results")
        found = daemon.metrics().series("diskprobe_throughput_bytes_per_second")
        assert {each.labels["workload"] for each in found} == {*READS, *ADDED_READS}
        assert not daemon.metrics().value("diskprobe_written_bytes_total")
    assert_opened_read_only(folder / "trace", device)
