"""Default settings, and so real minutes."""

import time

from lab.model_disk import model_filesystem
from lab.shell import background, diskprobe, sh, wait_for
from system.patient import Patient


def test_at_defaults_a_good_disk_is_healthy_a_terrible_one_collapsed_and_a_hard_disk_neither_slow(folder):
    def target(name):
        return next(each for each in daemon.status()["targets"] if each["name"] == name)

    with (
        model_filesystem(folder / "good") as (good, good_speed),
        model_filesystem(folder / "terrible") as (terrible, terrible_speed),
        model_filesystem(folder / "hard") as (hard, hard_speed),
    ):
        good_speed.request_seconds, good_speed.flush_seconds = 0.001, 0.003
        terrible_speed.flush_seconds = 0.35
        hard_speed.request_seconds, hard_speed.flush_seconds, hard_speed.requests_at_once = 0.04, 0.04, 1
        disks = {"good": good, "terrible": terrible, "hard": hard}
        config = {"targets": [{"name": name, "path": disk.path} for name, disk in disks.items()]}
        seen = {name: set() for name in disks}

        def are_decided():
            for name in disks:
                seen[name].add(target(name)["verdict"])
            return "healthy" in seen["good"] and "collapsed" in seen["terrible"]

        with Patient(folder, config=config) as daemon:
            wait_for(are_decided, "both verdicts", 150)
            assert "provisional" in target("good")["summary"]
            assert "over the ceiling of 250 ms" in target("terrible")["summary"]
    assert "healthy" not in seen["terrible"]
    assert not seen["hard"] & {"degraded", "collapsed"}


def test_at_defaults_a_hung_flush_is_a_stall_within_twenty_seconds_for_the_daemon_and_inspect(folder, model):
    disk, speed = model
    sh("dd", "if=/dev/zero", f"of={disk.path}/log", "count=8", "conv=fsync")
    with Patient(folder) as daemon:
        speed.flush_seconds, began = 45, time.monotonic()
        with background("sync", disk.path / "log", log=folder / "sync.log"):
            wait_for(lambda: daemon.filesystem(disk.path)["state"] == "stalled", "the stall", 20)
            inspected = diskprobe("inspect", disk.path)
            assert (inspected.returncode, "STALLED" in inspected.stdout) == (1, True)
            assert daemon.filesystem(disk.path)["stall_seconds"] <= time.monotonic() - began
            speed.flush_seconds = 0
            wait_for(lambda: daemon.filesystem(disk.path)["state"] == "watched", "its end", 60)
