"""Verdicts that take dozens of runs, or runs 8 seconds apart."""

import re

from lab.daemon import Daemon
from lab.model_disk import READS_AT_A_CAP, model_filesystem
from lab.namespace import after_mounting
from lab.shell import wait_for
from system.database import COMMITS, database, without_barriers
from system.patient import Patient


def test_a_boot_is_judged_by_confirming_runs_long_before_the_interval(folder, model):
    disk, boot_id = without_barriers(model), folder / "boot_id"
    boot_id.write_text("first\n")
    rebooted = after_mounting(folder, "--bind", boot_id, "/proc/sys/kernel/random/boot_id")
    with Patient(folder, config=database(disk.path), wrapper=rebooted) as daemon:
        daemon.frozen_baselines()
    disk.remount("barrier=1")
    boot_id.write_text("second\n")
    with Patient(folder, config=database(disk.path) | {"interval": "1d"}, wrapper=rebooted) as daemon:
        assert daemon.control("status", "--wait", "--timeout", "3m").returncode == 1
        assert (daemon.first_target()["verdict"], daemon.first_target()["judged"]) == ("collapsed", True)


def test_status_fails_on_a_loss_that_is_no_collapse(folder, model):
    disk, speed = model
    speed.request_seconds = 0.05
    config = database(disk.path, workloads=["reads"])
    config["detector"] = {"refine_for": "0s", "learning_runs": 48, "collapsed_below": 0.2}
    with Patient(folder, config=config) as daemon:
        daemon.frozen_baselines()
        assert (
            daemon.control(
                "status", "--wait", "--fail-on", "degraded,unknown,faster,durability,finding"
            ).returncode
            == 0
        )
        speed.request_seconds = 0.12
        daemon.wait_for_verdict("degraded", ["reads"])
        done = daemon.control("status", "--fail-on", "degraded")
        assert done.returncode == 1 and "reads is degraded" in done.stderr
        assert not daemon.control("status", "--fail-on", "faster,durability,finding").stderr


def test_accept_keeps_the_baseline_of_a_workload_that_did_not_move(folder, model):
    disk, speed = model
    # The reads keep their baseline only within a fifth of it, so the disk's wait must dwarf a wait for a CPU.
    speed.request_seconds = 0.08
    with Patient(folder, config=database(disk.path, workloads=["reads", COMMITS])) as daemon:
        before = daemon.frozen_baselines()
        speed.flush_seconds = 0.8
        accepted = daemon.control("baseline", "accept", "--under-load")
        after = daemon.baselines()
        assert (accepted.returncode, after["reads"]) == (0, before["reads"])
        assert after[COMMITS] < 0.3 * before[COMMITS]
        assert re.search(r"reads +([\d.]+ MB/s) +\1 +kept\n", accepted.stdout)
        assert daemon.control("baseline", "undo").returncode == 0
        assert daemon.baselines() == before


def test_a_disk_at_a_cap_is_said_to_be_held_there(folder):
    config = {"interval": "200ms", "detector": {"learning_runs": 5, "refine_for": "0s"}}
    config["workloads"] = READS_AT_A_CAP
    with model_filesystem(folder / "data") as (disk, speed):
        speed.iops = 1500
        config["targets"] = [{"path": disk.path, "file_size": "1MiB", "workloads": ["reads_4", "reads_16"]}]
        with Daemon(folder, config=config) as daemon:
            daemon.wait_for_verdict("healthy", ["reads_4", "reads_16"])
            speed.iops = 60
            daemon.wait_for_verdict("collapsed", ["reads_4", "reads_16"])
            held = wait_for(lambda: daemon.metrics().value("diskprobe_held_requests_per_second"), "a cap")
            assert 50 < held < 70
            status = daemon.control("status").stdout
            assert re.search(r"the disk is held at \d\d IOPS; was [\d,]+", status)
            assert re.search(r"reads_\d+ lost its time \d+% in the disk's reads and writes", status)
