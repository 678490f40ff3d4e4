"""Filesystems that are watched, with a target on them or without."""

import pytest

from deploy.alerts.cases import CASES, HOST, expected
from deploy.alerts.timeline import Host, KubeStateMetrics, check, quiet
from deploy.dashboards.servers import ruling, samples_of
from lab.shell import REPO

NAME = "FilesystemInTrouble"
SLOW = {"slow": {"request": 0.2, "flush": 0.35}}
CLAIMS = {"pvc-1": ("shop", "data-mysql-0"), "pvc-elsewhere": ("shop", "data-mysql-1")}


def watching(**facts):
    return Host(target=None, filesystems={"/": {}, "/data": facts})


def ticket(labels, summary, description):
    alert, _, words = expected(NAME)
    labels = HOST | {"mountpoint": "/data", "severity": "warning"} | labels
    return alert, labels, words | {"summary": summary, "description": description}


def hanging(host, minutes, target_from=None):
    """/data hangs from the start, and its target meets that at the minute `target_from`."""
    for minute in range(1, minutes):
        own = 0 if target_from is None else 60 * max(0, minute - target_from)
        host.at(minute, filesystems={"/data": {"stall_seconds": 60 * minute}}, stall_seconds=own)
    return host.at(minutes, filesystems={"/data": {}}, stall_seconds=0)


def test_a_host_with_no_target_and_no_trouble_raises_nothing(tmp_path):
    check(tmp_path, [watching(), Host("idle", target=None, filesystems={})], quiet([60, 1500]), step=60)


def test_a_slow_filesystem_is_one_ticket_with_its_longer_wait(tmp_path):
    alert = ticket(
        {"kind": "slow"},
        "/data on db is slow: the mean wait is 350ms",
        "The applications' requests or flushes wait far longer than an ordinary hard disk would make them.",
    )
    check(tmp_path, [watching(**SLOW)], {10: {}, 15: {NAME: 1}}, alert, 5)


def test_a_finding_is_a_ticket_that_says_what_it_means(tmp_path):
    alert = ticket(
        {"kind": "array_degraded", "subject": "md0", "volume": "pvc-1"},
        "/data (volume pvc-1) on db: array_degraded (md0)",
        "An array or pool under this filesystem lacks a disk.",
    )
    host = watching(volume="pvc-1", finding=("array_degraded", "md0"))
    check(tmp_path, [host], {25: {}, 30: {NAME: 1}}, alert, 5)


def test_a_brief_stall_pages_nobody(tmp_path):
    check(tmp_path, [hanging(watching(), 3)], quiet(range(10)))


def test_a_stall_pages_until_five_minutes_after_it_ends(tmp_path):
    check(tmp_path, [hanging(watching(), 6)], {2: {}, 3: {NAME: 1}, 10: {NAME: 1}, 11: {}})


@pytest.mark.parametrize("target_from", [0, 5], ids=["by its heartbeat", "at its next round"])
def test_a_stalled_target_does_not_page_again_through_its_filesystem(tmp_path, target_from):
    paged = target_from + 2
    firing = quiet(range(paged)) | {minute: {"Stalled": 1} for minute in range(paged, 25)} | {25: {}}
    check(tmp_path, [hanging(Host(), 15, target_from)], firing)


def test_a_filesystem_pages_when_its_target_cannot(tmp_path):
    check(tmp_path, [hanging(Host(paused=1), 15)], {11: {}, 12: {NAME: 1}})


def test_a_stalled_target_hides_no_other_filesystem_and_no_other_hosts(tmp_path):
    stalled = {"stall_seconds": 900}
    probed = Host(**stalled, filesystems={"/data": stalled, "/mnt/nfs": stalled})
    fleet = [probed, watching(**stalled).labelled(cluster="west")]
    check(tmp_path, fleet, {1: {"Stalled": 1, NAME: 2}})


@pytest.mark.parametrize(
    ("target", "firing"),
    [
        ({}, {NAME: 1}),
        ({"hold": "backup"}, {}),
        ({"heartbeat": ("degraded", "slow_median")}, {"SyncsSlow": 1}),
    ],
)
def test_a_targets_filesystem_is_a_ticket_unless_the_target_is_held_or_slow(tmp_path, target, firing):
    check(tmp_path, [Host(filesystems={"/data": SLOW}, **target)], {30: firing}, step=5)


@pytest.mark.parametrize("copies", [0, 1, 2])
def test_a_volume_is_joined_to_its_claim_by_any_number_of_kube_state_metrics(tmp_path, copies):
    own = {"cluster": "east", "namespace": "diskprobe"}
    fleet = [host.labelled(**own, replica=half) for host in CASES[NAME].fleet for half in "ab"]
    fleet += [KubeStateMetrics(f"pod-{each}", CLAIMS).labelled(cluster="east") for each in range(copies)]
    fleet.append(KubeStateMetrics("pod-0", {"pvc-1": ("other", "other")}).labelled(cluster="west"))
    alert, labels, words = expected(NAME)
    joined = []
    if copies:
        words["summary"] = "/mnt/a (volume pvc-1, claim shop/data-mysql-0) on db has hung for 1m 30s"
        claim = {"volume": "pvc-1", "claim_namespace": "shop", "claim": "data-mysql-0"}
        joined = [HOST | own | {"mountpoint": "/mnt/a"} | claim]
    recorded = ("filesystem:diskprobe_claim:info", joined)
    check(tmp_path, fleet, {1: {NAME: 1}}, (alert, labels | own, words), recorded=recorded)


def test_odd_names_stay_text(tmp_path):
    name = 'a"} or vector(1) \\ {{ . }} %s $1'
    host = Host(target=None, filesystems={f"/{name}": {"volume": name, "stall_seconds": 90}})
    alert, labels, words = expected(NAME)
    labels |= {"mountpoint": f"/{name}", "volume": name}
    words["summary"] = f"/{name} (volume {name}, claim shop/data) on db has hung for 1m 30s"
    fleet = [host, KubeStateMetrics("pod", CLAIMS | {name: ("shop", "data")})]
    check(tmp_path, fleet, {1: {NAME: 1}}, (alert, labels, words))


def test_the_manuals_query_gives_each_claims_wait(tmp_path):
    query = (REPO / "docs/kubernetes.md").read_text().split("```promql\n")[1].split("```")[0]
    fleet = [watching(volume="pvc-1", wait=0.25), *(KubeStateMetrics(pod, CLAIMS) for pod in "ab")]
    with ruling(tmp_path, samples_of(fleet)) as server:
        [found] = server.query(query)
    assert found["metric"] == {"claim_namespace": "shop", "claim": "data-mysql-0"}
    assert found["value"][1] == "0.25"
