"""What takes the heartbeat hundreds of beats, or seconds without one."""

import json
import os
import re
import signal
import time

from lab.model_disk import model_filesystem
from lab.shell import sh, wait_for
from system.patient import READ, WRITE, Patient, quick, target


def between_rounds(folder, path, **more):
    """A daemon whose only round is its first."""
    return Patient(folder, config=quick(target("sick", path), interval="24h", **more))


def test_a_lasting_freeze_reaches_the_stall_gauge_and_restarts_add_no_stuck_beat(folder, ext4):
    with between_rounds(folder, ext4.path, stall_after="2s", heartbeat="100ms") as daemon:
        daemon.is_well()
        daemon.goes_on_beating()
        sh("fsfreeze", "-f", ext4.path)
        wait_for(lambda: daemon.stall_seconds() > 2, "the gauge")
        for _ in range(2):
            assert daemon.stop() == 0
            daemon.start()
            wait_for(
                lambda: daemon.first_target()["heartbeat"]["rule"] == "earlier_run_stuck", "the lock to show"
            )
        assert len(daemon.children("diskprobe-beat")) == 2
        sh("fsfreeze", "-u", ext4.path)
        daemon.goes_on_beating()
        assert len(daemon.children("diskprobe-beat")) == 1
    wait_for(lambda: not daemon.children("diskprobe-beat"), "the child to end with the daemon")


def test_our_own_suspension_is_no_stall(folder):
    with model_filesystem(folder / "data") as (disk, speed):
        speed.flush_seconds = 0.05
        with between_rounds(folder, disk.path, heartbeat="1ms") as daemon:
            daemon.goes_on_beating()
            processes = [daemon.process.pid, *daemon.children("diskprobe-beat")]
            for how, seconds in (signal.SIGSTOP, 2.5), (signal.SIGCONT, 0):
                for process in processes:
                    os.kill(process, how)
                time.sleep(seconds)
            daemon.goes_on_beating()
            metrics = daemon.metrics()
            assert metrics.value("diskprobe_stalls_total") == 0
            within_a_second = metrics.value("diskprobe_heartbeat_seconds_bucket", le="1")
            assert within_a_second == metrics.value("diskprobe_heartbeat_seconds_count")


def test_a_fast_heartbeat_keeps_to_the_budget_through_kills_and_a_lost_state(folder, ext4):
    budget = 8 << 20
    config = quick(target("sick", ext4.path, workloads=[WRITE]), heartbeat="1ms", write_budget=budget)
    with Patient(folder, config=config) as daemon:
        wait_for(lambda: is_slowed(daemon), "the slow pace")
        for _ in range(3):
            daemon.stop(signal.SIGKILL)
            sh("rm", "-rf", daemon.state)
            daemon.start()
            wait_for(lambda: is_slowed(daemon), "the slow pace")
        assert 0.75 * budget < charged(ext4) <= budget


def charged(disk):
    ledgers = (json.loads((disk.path / ".diskprobe" / name).read_text()) for name in ("budget", "heartbeat"))
    return sum(spent for ledger in ledgers for _, spent in ledger["slots"])


def is_slowed(daemon):
    return (daemon.first_target()["heartbeat"]["gap_seconds"] or 0) > 1


def test_beats_from_a_hold_are_not_judged_after_it(folder, model):
    disk, speed = model
    sick = target("sick", disk.path, workloads=[READ], heartbeat="50ms", max_sync_p99="400ms")
    with Patient(folder, config=quick(sick, interval="1h")) as daemon:
        daemon.goes_on_beating(1)
        daemon.control("hold", "--for", "1h")
        speed.flush_seconds = 0.6
        daemon.goes_on_beating(8)
        speed.flush_seconds = 0
        daemon.goes_on_beating(2)
        daemon.control("resume")
        daemon.goes_on_beating(130)
        assert "-> collapsed" not in daemon.log.read_text()


def heartbeat(daemon):
    return daemon.status()["targets"][0]["heartbeat"]


def time_line(daemon):
    return re.search(r"^  time +(.*)", daemon.control("status").stdout, re.MULTILINE)[1]


def test_one_slow_flush_in_50_is_a_collapse_that_outlives_a_restart_and_ends_with_the_fault(folder, model):
    disk, speed = model
    speed.flush_seconds = 0.003
    db = target("db", disk.path, workloads=[READ], heartbeat="2ms")
    with Patient(folder, config=quick(db, interval="5m")) as daemon:
        wait_for(lambda: heartbeat(daemon)["baseline_p99_seconds"], "a baseline")
        speed.slow_flush_every, speed.slow_flush_seconds = 50, 0.6
        wait_for(lambda: heartbeat(daemon)["rule"] == "severe_tail", "the verdict", 90)
        status = daemon.control("status")
        headline = r"db  COLLAPSED  1 sync in \d\d takes 6\d\d ms; the median is .*no setting changed"
        assert status.returncode == 1 and re.match(headline, status.stdout)
        assert re.match(r"heartbeat lost its time \d+% in the disk's flush", time_line(daemon))
        metrics = daemon.metrics()
        assert metrics.value("diskprobe_target_verdict", state="collapsed") == 1
        assert metrics.value("diskprobe_lost_time_ratio", part="flush") > 0.7
        assert "Slowest of each 30 beats" in daemon.get("/")

        speed.slow_flush_every = 0
        daemon.stop()
        daemon.start()
        assert heartbeat(daemon)["state"] == "collapsed"
        wait_for(lambda: heartbeat(daemon)["state"] != "collapsed", "the verdict to end")


def test_beats_resume_when_a_mount_returns_long_before_the_next_round(folder, ext4):
    with between_rounds(folder, ext4.path, heartbeat="200ms") as daemon:
        daemon.goes_on_beating()
        ext4.unmount()
        daemon.wait_for_run("skipped", reason="not_mounted")
        ext4.mount()
        daemon.goes_on_beating()
