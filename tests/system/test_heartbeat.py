"""The heartbeat sees a short stall and a slow sync, and does no harm."""

import re

from lab.disks import filesystem, frozen
from lab.shell import wait_for
from system.patient import READ, Patient, quick, target

PAGE = 4096


def between_rounds(folder, path, **more):
    """A daemon whose only round is its first."""
    return Patient(folder, config=quick(target("sick", path), interval="24h", **more))


def stalls(daemon):
    return daemon.metrics().value("diskprobe_stalls_total")


def test_two_daemons_see_a_short_freeze_while_it_lasts_and_keep_an_event_with_the_counters(folder, model):
    disk, _ = model
    config = quick(target("sick", disk.path), interval="24h", heartbeat="50ms")
    with (
        Patient(folder, config=config) as first,
        Patient(folder, config=config, state=folder / "second") as second,
    ):
        for daemon in first, second:
            daemon.is_well()
            daemon.goes_on_beating()
        with frozen(disk.path):
            wait_for(lambda: stalls(first) == stalls(second) == 1, "a stall in each", 15)
            during = first.first_target()
            assert (during["verdict"], during["rule"]) == ("unknown", "deadline")
            assert first.stall_seconds() == 0
        for daemon in first, second:
            daemon.goes_on_beating()
            after = daemon.first_target()
            (event,) = (each for each in after["events"] if each["kind"] == "stall")
            assert event["message"].startswith("a sync waited for ") and "flushes" in event["message"]
            (stall,) = after["heartbeat"]["stalls"]
            assert stall["seconds"] > 1 and sum(span["written_bytes"] for span in stall["before"]) > 2 * PAGE
            assert (stalls(daemon), after["verdict"]) == (1, "learning")


def test_a_ceiling_holds_before_there_is_a_baseline(folder, model):
    disk, speed = model
    speed.flush_seconds = 0.003
    sick = target("sick", disk.path, workloads=[READ], heartbeat="2ms", max_sync_p99="2ms")
    with Patient(folder, config=quick(sick, interval="24h")) as daemon:
        wait_for(lambda: daemon.first_target()["heartbeat"]["rule"] == "over_ceiling", "the verdict")
        assert daemon.first_target()["heartbeat"]["baseline_p99_seconds"] is None
        status = daemon.control("status")
    assert status.returncode == 1 and "over the ceiling of 2.00 ms" in status.stdout
    assert re.search(r"^  time +heartbeat spends its time", status.stdout, re.MULTILINE)


def test_umount_works_and_no_beat_lands_underneath(folder, ext4):
    with between_rounds(folder, ext4.path, heartbeat="100ms") as daemon:
        daemon.is_well()
        daemon.goes_on_beating()
        ext4.unmount()
        daemon.shows("skipped/not_mounted", "skipped/not_mounted", ["not_mounted"])
        assert daemon.first_target()["heartbeat"]["rule"] == "not_mounted" and not list(ext4.path.iterdir())


def test_a_pause_ends_its_child_and_each_beat_is_charged(folder, ext4):
    with between_rounds(folder, ext4.path, heartbeat="5ms") as daemon:
        daemon.is_well()
        daemon.goes_on_beating(50)
        assert daemon.control("pause").returncode == 0
        assert not daemon.children("diskprobe-beat")
        paused = daemon.first_target()
        assert paused["budget"]["spent_bytes"] == paused["written_bytes"] > daemon.beats() * PAGE
        assert daemon.control("resume").returncode == 0
        daemon.goes_on_beating()


def test_it_slows_down_on_btrfs_and_a_target_that_only_reads_has_none(folder, ext4):
    with filesystem(folder / "cow", "btrfs") as cow:
        config = quick(target("sick", cow.path), target("reads", ext4.path, workloads=["direct_read_1"]))
        with Patient(folder, config=config) as daemon:
            gap = wait_for(lambda: daemon.metrics().value("diskprobe_heartbeat_interval_seconds"), "a pace")
            daemon.goes_on_probing("reads")
            assert gap >= 10 and daemon.status()["targets"][1]["heartbeat"] is None
            assert not (ext4.path / ".diskprobe/heartbeat").exists()
