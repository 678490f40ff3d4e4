"""`compare` and `--fail-on`, on a model disk whose changes outweigh any noise."""

import json

import pytest

from lab.disks import set_write_cache
from lab.shell import diskprobe, report
from system.patient import SYNCED

GROUNDS = ["degraded", "unknown", "faster", "durability", "finding"]
SMALL = ("--file-size", "4MiB")


@pytest.fixture
def disk(model):
    made, speed = model
    speed.flush_seconds = 0.05
    return made


def saved(file, *arguments):
    file.write_text(json.dumps(report(*arguments)))
    return file


def failing(run):
    """The grounds on which a command fails, which without the flag it must not."""
    assert run().returncode == 0
    done = {ground: run("--fail-on", ground) for ground in GROUNDS}
    assert all((f"fails on {ground}" in each.stderr) == each.returncode for ground, each in done.items())
    return {ground for ground, each in done.items() if each.returncode}


def failing_of(*command):
    return failing(lambda *flags: diskprobe(*command, *flags))


def test_barriers_that_an_upgrade_turns_off_fail_every_gate(folder, disk):
    brief = ("probe", disk.path, *SMALL, "--workload", SYNCED, "--duration", "50ms", "--runs", 5)
    before, inspected = saved(folder / "before", *brief), saved(folder / "inspected", "inspect", disk.path)
    assert failing_of("inspect", disk.path) == set()
    disk.remount("barrier=0")
    after = saved(folder / "after", *brief)
    assert failing_of("compare", before, after) >= {"durability", "finding"}
    assert "durability is at risk" in diskprobe("compare", before, after).stdout.splitlines()[0]
    reverse = report("compare", after, before, code=1)
    assert (reverse["verdicts"][0]["state"], reverse["suspects"][0]["setting"]) == ("collapsed", "barriers")
    assert "flushes per sync, was 0.0" in reverse["suspects"][0]["evidence"]
    later = saved(folder / "inspected-later", "inspect", disk.path)
    assert failing_of("compare", inspected, later) == {"durability", "finding"}
    assert failing_of("compare", later, later) == set()
    assert failing_of("inspect", disk.path) == {"durability", "finding"}
    assert diskprobe(*brief, "--fail-on", "Faster,DURABILITY").returncode == 1


def test_a_cache_that_is_no_longer_flushed_fails_on_durability(folder, disk):
    before = saved(folder / "before", "inspect", disk.path)
    set_write_cache(disk.device, "write through")
    after = saved(folder / "after", "inspect", disk.path)
    assert failing_of("compare", before, after) == {"durability", "finding"}
    assert failing_of("compare", after, before) == set()
    ladder = ("probe", disk.path, *SMALL, "--suite", "durability", "--runs", 1, "--duration", "20ms")
    done = diskprobe(*ladder, "--fail-on", "durability")
    assert done.returncode == 1 and "syncs are not seen to be real" in done.stderr


@pytest.mark.parametrize(
    ("limits", "workload", "missed"),
    [
        ({"floors": {SYNCED: "50MiB"}, "max_sync_p99": "5ms"}, SYNCED, {"floor", "ceiling"}),
        ({}, "wal_fdatasync_1", {"etcd"}),
        ({"floors": {SYNCED: "1KiB"}, "max_sync_p99": "30s"}, SYNCED, set()),
    ],
)
def test_a_missed_limit_is_reported_and_fails_the_gate(folder, disk, limits, workload, missed):
    config, measured = folder / "config.yaml", folder / "measured"
    config.write_text(json.dumps({"targets": [{"path": str(disk.path), **limits}]}))
    brief = ("probe", disk.path, *SMALL, "--workload", workload, "--duration", "100ms", "--runs", 1)
    code = 1 if missed else 0
    found = report(*brief, "--config", config, "--fail-on", "degraded", code=code)
    assert {each["limit"] for each in found.get("missed_limits", [])} == missed
    measured.write_text(json.dumps(found))
    compared = report("compare", measured, measured, "--fail-on", "degraded", code=code)
    assert {each["limit"] for each in compared.get("missed_limits", [])} == missed

    # The limits also hold for a report that was made without them.
    plain = saved(folder / "plain", *brief)
    compared = report("compare", plain, plain, "--config", config, "--fail-on", "degraded", code=code)
    assert {each["limit"] for each in compared.get("missed_limits", [])} == missed


def test_the_gate_passes_fails_a_slower_or_an_unsafe_disk_and_compare_agrees(folder, model):
    disk, speed = model
    speed.flush_seconds = 0.02
    brief = ("probe", disk.path, *SMALL, "--workload", SYNCED, "--duration", "50ms", "--runs", 5)
    before = saved(folder / "before", *brief)
    assert report("probe", "--against", before)["decision"] == "passed"
    speed.flush_seconds = 0.1
    slower = report("probe", "--against", before, code=1)
    (folder / "after").write_text(json.dumps(slower))
    assert report("compare", before, folder / "after", code=1)["verdicts"] == slower["verdicts"]
    disk.remount("barrier=0")
    unsafe = diskprobe("probe", disk.path, "--against", before)
    assert unsafe.returncode == 1 and "barriers_off" in unsafe.stdout.split("FAILED")[1]
    elsewhere = diskprobe("probe", folder, "--against", before)
    assert elsewhere.returncode == 2 and "another filesystem" in elsewhere.stderr
