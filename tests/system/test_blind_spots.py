"""Faults that only one workload sees, staged on a model disk."""

import pytest

from lab.shell import report

WAIT = 0.02


@pytest.fixture
def throughput(model):
    disk, speed = model
    speed.request_seconds = WAIT

    def measure(workload):
        found = report("probe", disk.path, "--workload", workload, "--runs", 1, "--file-size", "2MiB")
        return found["results"][0]["bytes_per_second"]

    return measure


def test_32_readers_see_a_device_that_serves_few_requests_at_once(model, throughput):
    _, speed = model
    before = throughput("direct_read_32")
    speed.requests_at_once = 2
    assert throughput("direct_read_32") < 0.5 * before


def test_large_reads_see_a_device_that_is_slow_only_for_them(model, throughput):
    _, speed = model
    before = throughput("large_read_1")
    speed.large_read_seconds = 9 * WAIT
    assert throughput("large_read_1") < 0.5 * before


def test_metadata_sees_a_filesystem_that_is_mounted_with_dirsync(model, throughput):
    disk, _ = model
    before = throughput("metadata_1")
    # A remount cannot change this option.
    disk.unmount()
    disk.mount("dirsync")
    assert throughput("metadata_1") < 0.5 * before
