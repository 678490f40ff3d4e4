"""A number is true or absent."""

import json

import pytest

from lab.disks import filesystem, set_write_cache
from lab.shell import report, sh

QUICK = ("--runs", 1, "--file-size", "4MiB")


def kinds(found):
    return {finding["kind"] for finding in found["findings"]}


def test_each_run_carries_its_evidence(ext4):
    found = report("probe", ext4.path, *QUICK, "--workload", "direct_read_1,wal_fdatasync_1")
    reads, appends = found["results"]
    for run in reads["runs"]:
        evidence = run["evidence"]
        assert evidence["own_read_bytes"] >= run["timing"]["read_bytes"] == 256 * 16384
        assert [disk["name"] for disk in evidence["disks"]] == [ext4.device.name]
        assert evidence["disks"][0]["read_bytes"] >= 256 * 16384
        assert 0 <= evidence["load"]["runqueue_wait"] <= 1
        assert run["bytes_per_second"] == pytest.approx(256 * 16384 / run["timing"]["seconds"], rel=1e-6)
    assert reads["flushes_per_sync"] is None
    assert 1 <= appends["flushes_per_sync"] <= 2.1


@pytest.mark.parametrize(
    ("options", "cache", "expected"),
    [
        ("barrier=1", "write back", set()),
        ("barrier=1", "write through", set()),
        ("barrier=0", "write back", {"barriers_off", "sync_without_flush"}),
    ],
)
def test_a_sync_that_reaches_no_cache_is_a_finding(ext4, options, cache, expected):
    ext4.remount(options)
    set_write_cache(ext4.device, cache)
    found = report("probe", ext4.path, *QUICK, "--workload", "buffered_fsync_4")
    assert kinds(found) == expected
    assert (found["results"][0]["flushes_per_sync"] > 0) == ((options, cache) == ("barrier=1", "write back"))


def test_barriers_turned_off_in_the_superblock_are_seen(ext4):
    ext4.unmount()
    sh("tune2fs", "-o", "nobarrier", ext4.device)
    ext4.mount()
    target = report("inspect", ext4.path)["targets"][0]
    assert ("nobarrier" in target["options"], target["barriers"]) == (False, "off")


def test_direct_io_that_the_page_cache_would_serve_gives_no_number(folder):
    with filesystem(folder / "data", options="data=journal") as made:
        found = report("probe", made.path, *QUICK, "--workload", "direct_read_1,buffered_fsync_4", code=1)
    direct, buffered = found["results"]
    assert (direct["outcome"], direct["bytes_per_second"]) == ("skipped", None)
    assert buffered["bytes_per_second"] > 0
    assert kinds(found) == {"not_direct"}


@pytest.mark.parametrize("fstype", ["tmpfs", "ramfs"])
def test_memory_is_not_reported_as_a_disk(folder, fstype):
    sh("mount", "-t", fstype, "none", folder)
    try:
        found = report("probe", folder, *QUICK, code=1)
    finally:
        sh("umount", folder)
    assert {result["bytes_per_second"] for result in found["results"]} == {None}
    assert {result["reason"] for result in found["results"]} <= {"served_from_memory", "direct_refused"}
    assert kinds(found) == {"not_backed_by_disk"}


def test_compression_finds_nothing_to_compress(folder):
    with filesystem(folder / "data", "btrfs", "compress-force=zstd") as made:
        found = report("probe", made.path, *QUICK, "--workload", "direct_read_1,sequential_write_1")
    for run in found["results"][1]["runs"]:
        assert run["evidence"]["disks"][0]["written_bytes"] >= run["timing"]["written_bytes"]


def test_a_block_that_the_disk_cannot_take_is_refused_with_the_alignment(folder):
    config = folder / "config.yaml"
    odd = {"name": "odd", "pattern": "random_read", "direct": True, "block_size": 6144}
    config.write_text(json.dumps({"workloads": [odd]}))
    with filesystem(folder / "data", sector_size=4096) as made:
        result = report("probe", made.path, "--config", config, "--workload", "odd", *QUICK, code=1)[
            "results"
        ][0]
    assert (result["reason"], result["bytes_per_second"]) == ("misaligned", None)
    assert "4096" in result["message"]
