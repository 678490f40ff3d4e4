"""A matrix leaves the host as it found it, however it ends, and erases only a disk that is spare."""

import hashlib
import os
import shutil
import signal
from pathlib import Path

import pytest

from lab.disks import filesystem, loop_device, mounted
from lab.shell import diskprobe, report, sh, wait_for
from system.plans import (
    WORK,
    assert_restored,
    cell,
    half_way,
    long_plan,
    loops_under,
    mounts_under,
    signatures,
    write_cache,
    write_plan,
)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_restores_the_disk(folder, spare, how):
    with half_way(folder, "--device", spare, "--erase") as (process, _):
        assert write_cache(spare) == "write through"
        process.send_signal(how)
        assert process.wait(30) == 1
        assert_restored(folder)
        assert (write_cache(spare), signatures(spare)) == ("write back", "")


def test_the_run_after_a_kill_cleans_up_and_goes_on(folder):
    with half_way(folder) as (process, command):
        process.kill()
        process.wait()
        assert mounts_under(folder) and write_cache(loops_under(folder)[0]) == "write through"
        first_step = (folder / WORK / "steps.jsonl").read_text().splitlines()[1]

        other = diskprobe("matrix", write_plan(folder, "other.yaml"), "--dir", folder)
        assert other.returncode == 2
        assert "cleaned up" in other.stderr and "unfinished run of another plan" in other.stderr
        assert_restored(folder)

        runs = cell(report(*command), "ext4, write through", "direct_read_1")["result"]["runs"]
        assert len(runs) == 4 and f'"time":{runs[0]["time"]}' in first_step
        assert not (folder / WORK).exists()


def test_a_disk_that_was_put_to_use_after_a_kill_is_not_wiped(folder, spare):
    with half_way(folder, "--device", spare, "--erase") as (process, command):
        process.kill()
        wait_for(lambda: sh("umount", folder / WORK / "mount", check=False).returncode == 0, "umount")
        sh("mkfs.ext4", "-qF", "-L", "theirs", spare)
        done = diskprobe(*command)
        assert done.returncode == 2 and "has a signature: ext4" in done.stderr
        assert write_cache(spare) == "write back" and "theirs" in signatures(spare)


def test_an_error_restores_the_disk(folder, spare):
    tools = folder / "bin"
    tools.mkdir()
    # It is there for the first check, and gone when it is needed.
    (tools / "mkfs.ext4").write_text('#!/bin/sh\n/bin/rm "$0"\n')
    (tools / "mkfs.ext4").chmod(0o755)
    for name in ["losetup", "mount", "umount", "wipefs"]:
        (tools / name).symlink_to(shutil.which(name))
    command = ("matrix", long_plan(folder), "--dir", folder, "--device", spare, "--erase")
    done = diskprobe(*command, env={"PATH": str(tools)})
    assert done.returncode == 2 and "write through: cannot run mkfs.ext4" in done.stderr
    assert write_cache(spare) == "write back" and not (folder / WORK).exists()
    assert "help: install e2fsprogs" in diskprobe(*command, env={"PATH": str(tools)}).stderr


def test_an_image_never_fills_its_filesystem(folder):
    with filesystem(folder / "small", size_mib=64) as small:
        done = diskprobe("matrix", write_plan(folder), "--dir", small.path)
        assert done.returncode == 2 and "it needs 288 MiB free" in done.stderr
        assert os.listdir(small.path) == ["lost+found"]


def assert_refused(folder, device, why):
    before = hashlib.sha256(device.read_bytes()).digest()
    done = diskprobe("matrix", long_plan(folder), "--dir", folder, "--device", device, "--erase")
    assert done.returncode == 2 and why in done.stderr, done.stderr
    assert hashlib.sha256(device.read_bytes()).digest() == before
    assert not (folder / WORK).exists()


def test_a_mounted_disk_is_refused(folder, spare):
    with mounted(spare, folder / "data", options="ro"):
        assert_refused(folder, spare, f"is mounted on {folder}/data")


def test_a_held_disk_is_refused(folder, spare):
    with open(os.open(spare, os.O_RDONLY | os.O_EXCL)):
        assert_refused(folder, spare, "is held by the kernel or another program")
    upper = sh("losetup", "-f", "--show", spare).stdout.strip()
    try:
        assert_refused(folder, spare, f"is held by {Path(upper).name}")
    finally:
        sh("losetup", "-d", upper)


def test_a_partitioned_disk_and_its_partition_are_refused(folder, spare):
    sh("addpart", spare, 1, 2048, 70000)
    assert_refused(folder, spare, f"is partitioned: it has {spare.name}p1")
    assert_refused(folder, Path(f"{spare}p1"), "is a partition")


@pytest.mark.parametrize(("command", "kind"), [("mkfs.ext4", "ext4"), ("mkswap", "swap")])
def test_a_disk_with_a_signature_is_refused(folder, spare, command, kind):
    sh(command, spare)
    assert_refused(folder, spare, f"has a signature: {kind}")


def test_an_empty_partition_table_is_a_signature(folder, spare):
    with spare.open("r+b") as disk:
        disk.write(bytes(510) + b"\x55\xaa")
    assert_refused(folder, spare, "has a signature: dos")


def test_a_file_a_small_disk_and_a_disk_without_erase_are_refused(folder, spare):
    assert_refused(folder, folder / "spare.img", "is not a block device")
    with loop_device(folder / "small.img", 8) as small:
        assert_refused(folder, small, "has 8 MiB, and the plan needs 32 MiB")
    done = diskprobe("matrix", long_plan(folder), "--dir", folder, "--device", spare)
    assert done.returncode == 2 and "--erase" in done.stderr


def test_only_a_dry_run_works_without_root(folder):
    plan = write_plan(folder)
    assert diskprobe("matrix", plan, "--dry-run", user="nobody").returncode == 0
    done = diskprobe("matrix", plan, "--dir", folder, user="nobody")
    assert done.returncode == 2 and "needs root" in done.stderr
