"""A CPU hog and an fio job beside the probe."""

import contextlib
import json
import os
import signal

import pytest

from lab.model_disk import model_filesystem
from lab.prometheus import prometheus, scrape_config
from lab.shell import REPO, background, wait_for
from system.patient import READ, SYNCED, Patient, quick, target

WORKLOADS = [READ, "direct_write_1", SYNCED]
SLOW_FLUSH_SECONDS = 0.3
SLOW_ALERTS = "DiskprobeSlowUnderLoad|DiskprobeTargetSlow|DiskprobeTargetCollapsed"


@pytest.fixture
def capped(folder):
    """Sharing it with fio costs the probe two to four times, however busy the machine is."""
    with model_filesystem(folder / "data") as (disk, speed):
        speed.request_seconds, speed.flush_seconds, speed.iops = 0.0005, 0.003, 2500
        yield disk


@contextlib.contextmanager
def learnt(folder, path):
    config = quick(target("sick", path, workloads=WORKLOADS), interval="200ms", file_size="8MiB")
    with Patient(folder, config=config) as daemon:
        wait_for(
            lambda: len(daemon.metrics().series("diskprobe_baseline_bytes_per_second")) == 3, "baselines"
        )
        daemon.wait_for_verdict("healthy", WORKLOADS)
        yield daemon


@contextlib.contextmanager
def load(folder, path):
    fio = ["--name=neighbour", f"--directory={path}", "--size=16M", "--rw=randrw", "--bs=16k", "--direct=1"]
    with contextlib.ExitStack() as stack:
        log = folder / "load.log"
        stack.enter_context(
            background("fio", *fio, "--numjobs=4", "--thread", "--time_based", "--runtime=200", log=log)
        )
        for _ in range(2 * os.cpu_count()):
            stack.enter_context(background("timeout", 200, "sh", "-c", "while :; do :; done", log=log))
        wait_for(lambda: (path / "neighbour.3.0").exists(), "fio to start")
        yield


def counts(daemon):
    metrics = daemon.metrics()
    return [metrics.value("diskprobe_runs_total", outcome=each) for each in ("measured", "contended")]


def set_interval(daemon, interval):
    daemon.configure({**json.loads(daemon.config.read_text()), "interval": interval})
    daemon.process.send_signal(signal.SIGHUP)


def raised_alerts(folder, daemon):
    """What the shipped rules raise. They would fire once their `for` has passed."""
    # A number lasts three intervals, and has to outlast a slow round.
    set_interval(daemon, "2s")
    config = {**scrape_config(daemon.address), "rule_files": [REPO / "alerts/diskprobe.rules.yaml"]}
    with prometheus(folder, config) as server:
        found = wait_for(lambda: server.query(f'ALERTS{{alertname=~"{SLOW_ALERTS}"}}'), "an alert")
    set_interval(daemon, "200ms")
    return {each["metric"]["alertname"] for each in found}


def test_load_on_a_healthy_disk_is_contended_and_never_a_collapse(folder, capped):
    with learnt(folder, capped.path) as daemon:
        with load(folder, capped.path):
            daemon.wait_for_run("contended")
            before = counts(daemon)
            daemon.goes_on_probing("sick", runs=20 * len(WORKLOADS))
            measured, contended = (
                after - before for after, before in zip(counts(daemon), before, strict=True)
            )
            assert contended > 4 * measured
            wait_for(lambda: daemon.metrics().series("diskprobe_throughput_bytes_per_second"), "a number")
        daemon.wait_for_run("measured")
        assert "-> collapsed" not in daemon.log.read_text()


def test_load_on_a_collapse_with_no_visible_cause_still_raises_an_alert(folder):
    with model_filesystem(folder / "data") as (disk, speed):
        speed.request_seconds = 0.0005
        with learnt(folder, disk.path) as daemon:
            with load(folder, disk.path):
                speed.flush_seconds = SLOW_FLUSH_SECONDS
                daemon.goes_on_probing("sick", runs=3 * len(WORKLOADS))
                assert raised_alerts(folder, daemon)
                assert not daemon.metrics().series("diskprobe_last_change_timestamp_seconds")
            daemon.wait_for_verdict("collapsed", [SYNCED])
