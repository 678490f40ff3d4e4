"""A writer in cgroup version 2, under a limit of its own or of its parent."""

import contextlib
import time

import pytest

from guest.machine import boot, disk
from lab.shell import wait_for

PARENT, GROUP, LATE = "/data.slice", "/data.slice/db.service", "/data.slice/late.service"
ROOT = "/sys/fs/cgroup"
BLOCK = 4096
# The cgroup is read once a second, and a finding looks back over four readings.
SECONDS_TO_A_FINDING = 5
CONFIG = {
    "interval": "2s",
    "file_size": "1MiB",
    "heartbeat": "off",
    "detector": {"learning_runs": 5},
    "workloads": [{"name": "read", "pattern": "random_read", "direct": True, "operations": 16}],
    "targets": [
        {"name": name, "path": f"/{name}/probe", "workloads": ["read"], "cgroup": group}
        for name, group in [("db", GROUP), ("late", LATE)]
    ],
}


@pytest.fixture(scope="module", params=["6.1", "6.12"])
def guest(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("application")
    with boot(folder, request.param, "pti=off", [*disk(folder, "db"), *disk(folder, "late")]) as guest:
        name = guest.names(2)
        # A limit is on the whole disk, and must be found from a filesystem on a partition.
        guest.run(f"""
            printf ',128M\\n' | sfdisk -q /dev/{name["db"]}
            for disk in {name["db"]}1 {name["late"]}; do
                mkfs.ext4 -q -b 4096 -E lazy_itable_init=0 /dev/$disk 128M
            done
            mount -t cgroup2 none {ROOT}
            mkdir -p {ROOT}{GROUP} /var/lib/diskprobe
            echo +io > {ROOT}/cgroup.subtree_control
            echo +io > {ROOT}{PARENT}/cgroup.subtree_control
        """)
        guest.mount([f"/dev/{name['db']}1 /db ext4 defaults", f"/dev/{name['late']} /late ext4 defaults"])
        write = f"dd if=/dev/zero of=/db/table bs={BLOCK} count=1024 oflag=direct conv=notrunc"
        guest.run(f"""
            {write}
            (while {write}; do :; done) >/dev/null 2>&1 &
            echo $! > {ROOT}{GROUP}/cgroup.procs
        """)
        guest.start_daemon(CONFIG)
        wait_for(lambda: guest.attempt("diskprobe status").stdout, "the daemon")
        wait_for(lambda: target(guest)["workloads"][0]["baseline_bytes_per_second"], "a baseline", 180)
        yield guest


def target(guest, name="db"):
    return next(each for each in guest.status()["targets"] if each["name"] == name)


def changes(guest):
    return [(each["setting"], each["before"], each["after"]) for each in target(guest)["changes"]]


@contextlib.contextmanager
def limited(guest, group, measure, limit):
    number = guest.run(f"cat /sys/block/{guest.names(2)['db']}/dev")
    guest.write(f"{ROOT}{group}/io.max", f"{number} {measure}={limit}")
    try:
        yield
    finally:
        guest.write(f"{ROOT}{group}/io.max", f"{number} {measure}=max")


@pytest.mark.parametrize(
    ("group", "measure", "limit"), [(GROUP, "wiops", 20), (GROUP, "wbps", 20 * BLOCK), (PARENT, "wiops", 30)]
)
def test_a_writer_held_at_a_limit_is_a_finding_until_the_limit_is_lifted(guest, group, measure, limit):
    with limited(guest, group, measure, limit):
        [finding] = wait_for(lambda: target(guest)["findings"], "a finding")
        guest.show(f"{measure}={limit} on {group}", "diskprobe status --target db")
        assert (finding["kind"], finding["subject"]) == ("application_throttled", GROUP)
        owner = "its own limit" if group == GROUP else f"the limit of {PARENT}"
        assert f"{owner} on {guest.names(2)['db']}, " in finding["message"]
        assert f"({measure}={limit})" in finding["message"]
        assert "waits for I/O" in finding["message"]
        expected = [("application_io_limit", "none", f"{measure}={limit}")]
        wait_for(lambda: changes(guest) == expected, "the changed setting")
        metrics = guest.metrics()
        assert metrics.series("diskprobe_application_limit_use_ratio", cgroup=group, limit=measure)
        assert metrics.value("diskprobe_application_requests_per_second", target="db", op="write") > 0
        assert 0 <= metrics.value("diskprobe_application_io_pressure_ratio", target="db") <= 1
    wait_for(lambda: not target(guest)["findings"], "the finding to end")
    wait_for(lambda: not changes(guest), "the setting to be as it was")


def test_a_limit_that_is_not_reached_is_no_finding(guest):
    with limited(guest, GROUP, "wiops", 1_000_000):
        wait_for(
            lambda: guest.metrics().value("diskprobe_application_limit_use_ratio"), "the writer to be counted"
        )
        deadline = time.monotonic() + SECONDS_TO_A_FINDING
        while time.monotonic() < deadline:
            assert not target(guest)["findings"]


def test_a_cgroup_that_is_missing_is_said_to_be_and_is_read_once_it_appears(guest):
    def up():
        return guest.metrics().value("diskprobe_application_up", cgroup=LATE)

    assert up() == 0 and LATE in target(guest, "late")["application"]["message"]
    guest.run(f"mkdir {ROOT}{LATE}")
    wait_for(up, "the cgroup to be read")
    assert target(guest, "late")["application"]["usage"]["writes_per_second"] == 0


def test_the_writer_is_the_first_user_and_is_counted_once(guest):
    with limited(guest, PARENT, "wiops", 50):

        def held_users():
            users = target(guest)["users"]
            return users and 30 < users[0]["requests_per_second"] < 70 and users

        first, *others = wait_for(held_users, "a reading of the rate that the limit allows", 90)
        assert (first["name"], first["cgroup"]) == ("db.service", GROUP)
        assert [user["name"] for user in others] in ([], ["unattributed"])
        assert target(guest)["users_unknown"] is None
    wait_for(lambda: not target(guest)["findings"], "the finding to end")
