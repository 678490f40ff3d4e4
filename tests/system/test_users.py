"""Who uses a model disk, and the incident that is left of it."""

import contextlib
import json
import time

from lab.browser import browser_page
from lab.cgroups import cgroup, unit
from lab.shell import background, sh, wait_for
from system.application import writer
from system.patient import READ, Patient, quick, target


@contextlib.contextmanager
def reader(folder, disk, group):
    job = ("--name=reader", f"--filename={disk.device}", "--readonly", "--rw=randread", "--direct=1")
    depth = ("--ioengine=libaio", "--iodepth=32", "--time_based", "--runtime=300")
    with background(*group.wrapper, "fio", *job, *depth, log=folder / "fio.log"):
        yield


def test_a_neighbour_is_named_in_the_headline_and_its_incident_outlasts_the_daemon(folder, model):
    disk, speed = model
    speed.request_seconds, speed.requests_at_once = 0.003, 1
    name = 'back<up>"{1}".service'
    config = quick(
        target("data", disk.path, workloads=[READ]), interval="200ms", detector={"learning_runs": 5}
    )
    with unit(name, disk.device) as group, Patient(folder, config=config) as daemon:
        daemon.wait_for_verdict("healthy", [READ])
        # Nobody is new to a daemon that has not yet seen the disk's users.
        with cgroup() as earlier:
            read = (*earlier.wrapper, "dd", f"if={disk.device}", "of=/dev/null", "count=1", "iflag=direct")

            def users_after_a_read():
                sh(*read)
                # At 20 requests a second this one would be a neighbour too.
                time.sleep(0.15)
                return daemon.first_target()["users"]

            users = wait_for(users_after_a_read, "a reading")
        assert [user["name"] for user in users] == [earlier.name]
        with reader(folder, disk, group):
            slow = wait_for(
                lambda: name in (seen := daemon.first_target())["summary"] and seen, "the neighbour"
            )
            assert slow["verdict"] != "healthy"
            assert (
                f"{name} makes " in slow["summary"] and "of the requests, and usually none" in slow["summary"]
            )
            # The reading that first names it may hold only a part of a second of its I/O.
            partial = slow["users"]
            first = wait_for(
                lambda: (seen := daemon.filesystem(disk.path)["users"]) != partial and seen,
                "the next reading",
            )[0]
            assert (first["name"], first["cgroup"]) == (name, group.name)
            assert 100 < first["requests_per_second"] < 340 and first["share"] > 0.9
            assert daemon.metrics().value("diskprobe_neighbour_share_ratio", target="data", user=name) > 0.5
            with browser_page() as page:
                page.goto(f"http://{daemon.address}/")
                assert name in page.locator("#incidents").inner_text()
                assert page.locator("#incidents svg").count() == 3
        wait_for(lambda: daemon.status()["incidents"][0]["ended"], "the recovery")
        assert not daemon.metrics().series("diskprobe_user_share_ratio")
        for form in "table", "json", "html":
            assert "back" in daemon.control("status", "--format", form).stdout.replace("write back", "")
            redacted = daemon.control("status", "--format", form, "--redact").stdout
            assert "user-1 makes" in redacted
            assert ".service" not in redacted and group.name.split("/")[1] not in redacted
        daemon.stop()
        [incident] = map(json.loads, daemon.control("history", "--incidents").stdout.splitlines())
        assert (incident["target"], incident["users"][0]["name"]) == ("data", name)
        assert name in incident["summary"] and incident["ended"] > incident["began"]
        assert incident["figures"][0]["time"] < incident["began"]
        assert max(second["in_flight"] for second in incident["figures"]) > 20
        daemon.start()
        assert daemon.status()["incidents"][0]["began"] == incident["began"]


def test_a_stall_is_on_record_after_a_kill(folder, model):
    disk, speed = model
    config = {"discover": {"include": [folder]}, "stall_after": "2s"}
    with cgroup() as group, Patient(folder, config=config) as daemon, reader(folder, disk, group):
        speed.hangs = True
        try:
            wait_for(lambda: list(daemon.state.glob("incident-*.json")), "the record")
            daemon.process.kill()
            daemon.process.wait()
        finally:
            speed.hangs = False
        incident = json.loads(daemon.control("history", "--incidents", "--target", disk.path).stdout)
        assert (incident["mountpoint"], incident["state"], incident["ended"]) == (
            str(disk.path),
            "stalled",
            None,
        )
        daemon.start()
        wait_for(lambda: daemon.status()["incidents"][0]["ended"], "its end")


def test_a_cgroup_at_its_limit_is_found_unasked_and_leaves_the_target_alone(folder, model):
    disk, _ = model
    config = quick(target("data", disk.path, workloads=[READ]), interval="1s")
    with (
        unit("backup.service", disk.device) as group,
        group.limited(disk.device, "wiops", 25),
        writer(folder, disk, group),
        Patient(folder, config=config) as daemon,
    ):
        [finding] = wait_for(lambda: daemon.filesystem(disk.path)["findings"], "a finding")
        assert (finding["kind"], finding["subject"]) == ("application_throttled", group.name)
        assert "25 writes a second (wiops=25), which systemd sets from IOWriteIOPSMax" in finding["message"]
        assert wait_for(lambda: daemon.metrics().findings(target="data"), "it") == {"application_throttled"}
        assert daemon.first_target()["rule"] != "application_throttled"
