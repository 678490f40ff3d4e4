"""A neighbour changes an alert's words and its link, and never whether or when it fires."""

import re

import pytest

from deploy.alerts.cases import BUSY_DISK, BY_THE_BACKUP, CASES, HOST, beside_the_backup, expected
from deploy.alerts.timeline import BACKUP, DATABASE, NEW, Host, User, check, hosts, quiet
from lab.shell import REPO

USERS = [BACKUP, DATABASE]
BUSY = {"state": "unknown", "rule": "slow_under_load", "ratio": 0.1}
BUSY_HEARTBEAT = ("unknown", "slow_under_load")
SLOW = {"slow": {"request": 0.2}}
OF_TARGETS = [
    "TargetCollapsed",
    "CollapseLasts",
    "CollapseAfterKernelChange",
    "TargetSlow",
    "SlowUnderLoad",
    "SyncsCollapsed",
    "SyncsSlow",
]
ODD_NAME = 'a"} or vector(1) \\ {{ . }} %s $1 é'
LOAD = (REPO / "src/judge/load.rs").read_text()
LARGEST_SMALL_REQUEST = float(re.search(r"BYTES_PER_REQUEST: f64 = ([\d_.]+);", LOAD)[1])
# Each summary has its own copy of the template, so each is given all of these.
CLAUSES = {
    "new": (BACKUP._replace(bytes_per_request=LARGEST_SMALL_REQUEST), BY_THE_BACKUP),
    "odd": (
        User(ODD_NAME, 0.804, usual_share=0.12, bytes_per_request=LARGEST_SMALL_REQUEST + 1),
        f"{ODD_NAME} makes 80% of the I/O, and usually 12%",
    ),
    "kernel": (
        User("unattributed", 1, usual_share=0.001),
        "an unattributed user makes 100% of the requests, and usually 0%",
    ),
}
each_neighbour = pytest.mark.parametrize(("neighbour", "clause"), CLAUSES.values(), ids=CLAUSES)


def check_case(folder, name, fleet, alert):
    case = CASES[name]
    firing = {case.minute - case.step: case.beside, case.minute: {name: 1} | case.beside}
    check(folder, fleet, firing, alert, case.step)


def slow_filesystem(summary, link):
    alert, _, _ = expected("FilesystemInTrouble")
    description = (
        "The applications' requests or flushes wait far longer than an ordinary hard disk would make them."
    )
    labels = HOST | {"mountpoint": "/data", "kind": "slow", "severity": "warning"}
    return alert, labels, {"summary": summary, "description": description, "runbook_url": link}


@each_neighbour
@pytest.mark.parametrize("name", OF_TARGETS)
def test_a_slow_target_names_its_neighbour_once_from_two_replicas(tmp_path, name, neighbour, clause):
    [host] = CASES[name].fleet
    fleet = [host.having(users=[neighbour, DATABASE]).labelled(replica=half) for half in "ab"]
    check_case(tmp_path, name, fleet, beside_the_backup(name, clause))


@each_neighbour
def test_a_slow_filesystem_names_its_neighbour(tmp_path, neighbour, clause):
    host = Host(target=None, filesystems={"/data": SLOW | {"users": [neighbour, DATABASE]}})
    alert = slow_filesystem(f"/data on db is slow: the mean wait is 200ms; {clause}", BUSY_DISK)
    check(tmp_path, [host], {10: {}, 15: {"FilesystemInTrouble": 1}}, alert, 5)


@each_neighbour
def test_a_heartbeat_that_is_slow_under_load_names_its_neighbour(tmp_path, neighbour, clause):
    alert, labels, words = beside_the_backup("HeartbeatUnknown", clause)
    words["description"] = words["description"].replace("child_crashed", "slow_under_load")
    host = Host(heartbeat=BUSY_HEARTBEAT, users=[neighbour, DATABASE])
    check_case(tmp_path, "HeartbeatUnknown", [host], (alert, labels, words))


@pytest.mark.parametrize("name", OF_TARGETS)
def test_a_bad_disk_blames_neither_its_usual_user_nor_a_neighbour_elsewhere(tmp_path, name):
    [host] = CASES[name].fleet
    fleet = [
        host.having(users=[DATABASE._replace(share=0.9)], filesystems={"/srv": {"users": USERS}}),
        Host(target="logs", release=host.changes[0]["release"], filesystems={}, users=USERS),
        Host("other", users=USERS),
        Host(users=USERS).labelled(cluster="west"),
    ]
    check_case(tmp_path, name, fleet, expected(name))


def test_a_slow_filesystem_does_not_blame_the_neighbour_of_another(tmp_path):
    host = Host(target=None, filesystems={"/data": SLOW, "/srv": {"users": USERS}})
    link = expected("FilesystemInTrouble")[2]["runbook_url"]
    alert = slow_filesystem("/data on db is slow: the mean wait is 200ms", link)
    check(tmp_path, [host], {15: {"FilesystemInTrouble": 1}}, alert, 5)


def test_a_stall_or_a_crashed_heartbeat_is_not_a_neighbours_doing(tmp_path):
    stalled = {"volume": "pvc-1", "stall_seconds": 90, "users": USERS}
    host = Host(target=None, filesystems={"/mnt/a": stalled})
    check_case(tmp_path, "FilesystemInTrouble", [host], expected("FilesystemInTrouble"))
    host = Host(heartbeat=("unknown", "child_crashed"), users=USERS)
    check_case(tmp_path, "HeartbeatUnknown", [host], expected("HeartbeatUnknown"))


@pytest.mark.parametrize("last", [20, 21], ids=["while it pauses", "while it works"])
def test_a_neighbour_that_comes_and_goes_moves_neither_the_page_nor_its_words(tmp_path, last):
    host = CASES["TargetCollapsed"].fleet[0].having()
    for minute in range(1, 22):
        host.at(minute, users=USERS if minute % 2 else [DATABASE])
    firing = quiet(range(10)) | {minute: {"TargetCollapsed": 1} for minute in range(10, last + 1)}
    check(tmp_path, [host], firing, beside_the_backup("TargetCollapsed"))


def test_a_collapse_that_outlasts_its_neighbour_is_a_bad_disk(tmp_path):
    host = CASES["TargetCollapsed"].fleet[0].having(users=USERS).at(12, users=[DATABASE])
    firing = {minute: {"TargetCollapsed": 1} for minute in range(10, 18)}
    check(tmp_path, [host], firing, expected("TargetCollapsed"))


def test_of_two_neighbours_the_one_that_did_most_is_named(tmp_path):
    host = CASES["TargetCollapsed"].fleet[0].having(users=USERS).at(10, users=[User("cron.service", 1, 0)])
    check(tmp_path, [host], {10: {"TargetCollapsed": 1}}, beside_the_backup("TargetCollapsed"))


def test_a_ticket_for_load_names_a_neighbour_that_ended_during_its_wait(tmp_path):
    host = Host().at(60, **BUSY, users=USERS).at(105, state="healthy", rule=None, ratio=1, users=[])
    check(tmp_path, [host], {115: {}, 120: {"SlowUnderLoad": 1}}, beside_the_backup("SlowUnderLoad"), 5)


@pytest.mark.parametrize(
    ("filesystem", "ticket", "minute"), [({}, "SlowUnderLoad", 120), (SLOW, "FilesystemInTrouble", 75)]
)
def test_a_backup_that_slows_everything_is_one_ticket(tmp_path, filesystem, ticket, minute):
    host = Host().at(60, **BUSY, heartbeat=BUSY_HEARTBEAT, users=USERS, filesystems={"/data": filesystem})
    firing = quiet(range(60, minute, 5)) | {each: {ticket: 1} for each in range(minute, 240, 5)}
    check(tmp_path, [host], firing, step=5)


def test_a_busy_target_takes_over_with_no_gap_when_its_filesystem_is_no_longer_slow(tmp_path):
    host = Host(**BUSY, filesystems={"/data": SLOW}).at(60, filesystems={"/data": {}})
    check(tmp_path, [host], {85: {"FilesystemInTrouble": 1}, 90: {"SlowUnderLoad": 1}}, step=5)


def test_another_slow_filesystem_does_not_speak_for_a_busy_target(tmp_path):
    host = Host(**BUSY, filesystems={"/data": {}, "/srv": SLOW})
    check(tmp_path, [host], {60: {"FilesystemInTrouble": 1, "SlowUnderLoad": 1}}, step=5)


def test_hosts_that_a_neighbour_slows_are_no_evidence_against_their_kernel(tmp_path):
    busy = hosts(11, release=NEW, **BUSY, users=USERS)
    check(tmp_path, busy + hosts(9, "idle", release=NEW), {140: {"SlowUnderLoad": 11}}, step=20)


def test_a_neighbour_does_not_hide_a_kernel_that_collapses_its_hosts(tmp_path):
    fleet = [host.having(users=USERS) for host in CASES["KernelRegression"].fleet]
    check_case(tmp_path, "KernelRegression", fleet, expected("KernelRegression"))
