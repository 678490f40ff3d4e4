"""A throttled application beside the real daemon on a healthy disk."""

from lab.cgroups import cgroup
from lab.shell import wait_for
from system.application import writer
from system.database import database
from system.patient import Patient


def test_a_writer_that_is_held_at_its_limit_is_a_finding(folder, model):
    disk, _ = model
    with cgroup() as group, group.limited(disk.device, "wiops", 20), writer(folder, disk, group):
        config = database(disk.path, workloads=["reads"], cgroup=group.name) | {"interval": "1s"}
        with Patient(folder, config=config) as daemon:
            (finding,) = wait_for(lambda: daemon.first_target()["findings"], "a finding")
            assert (finding["kind"], finding["subject"]) == ("application_throttled", group.name)
            assert f"its own limit on {disk.device.name}, " in finding["message"]
            assert "(wiops=20)" in finding["message"]
            wait_for(lambda: daemon.first_target()["rule"] == "application_throttled", "the verdict")
            assert daemon.first_target()["verdict"] == "degraded"
            assert daemon.control("status", "--fail-on", "degraded").returncode == 1
            metrics = daemon.metrics()
            assert metrics.findings() == {"application_throttled"}
            assert metrics.value("diskprobe_application_up", cgroup=group.name) == 1
            assert metrics.value("diskprobe_application_limit_use_ratio", limit="wiops") > 0.5
            assert finding["message"] in daemon.control("status").stdout
