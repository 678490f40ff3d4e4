"""Every alert stays quiet until its time, then fires with its very labels and words."""

import re

import pytest

from deploy.alerts.cases import BARRIERS, CASES, HARDWARE, NOTHING_CHANGED, expected
from deploy.alerts.timeline import ALERTS, WRITE, Host, check


@pytest.mark.parametrize("name", [alert.removeprefix("Diskprobe") for alert in ALERTS])
def test_an_alert_waits_and_then_says_what_happened(tmp_path, name):
    case = CASES[name]
    firing = {case.minute - case.step: case.beside, case.minute: {name: 1} | case.beside}
    check(tmp_path, case.fleet, firing, expected(name), case.step)


@pytest.mark.parametrize(
    "name",
    [
        "KernelRegression",
        "KernelSlowerThanPeers",
        "DiskModelRegression",
        "TargetCollapsed",
        "SlowUnderLoad",
        "TargetSlowerThanPeers",
    ],
)
def test_metadata_is_given_in_operations_a_second(tmp_path, name):
    case = CASES[name]
    alert, labels, words = expected(name)
    description = words["description"].replace(WRITE, "metadata_1")
    words["description"] = re.sub(r"(\d+)MB/s", r"\1k ops/s", description)
    fleet = [host.running("metadata_1") for host in case.fleet]
    check(tmp_path, fleet, {case.minute: {name: 1}}, (alert, labels, words), case.step)


@pytest.mark.parametrize(
    ("ratio", "summary"),
    [
        (0.3, "data on db is down to 0.30 of its baseline and is under its floor"),
        (1, "data on db has collapsed and is under its floor"),
    ],
)
def test_a_missed_floor_pages_and_says_so(tmp_path, ratio, summary):
    alert, labels, words = expected("TargetCollapsed")
    words |= {
        "summary": summary,
        "description": f"From baseline to latest run: buffered_fsync_4 400MB/s -> {400 * ratio:.0f}MB/s.",
    }
    host = Host(state="collapsed", rule="under_floor", ratio=ratio, suspect=BARRIERS)
    check(tmp_path, [host], {10: {"TargetCollapsed": 1}}, (alert, labels, words), 5)


@pytest.mark.parametrize(
    ("cap", "rate"), [({"held_requests": 150}, "150 IOPS"), ({"held_bytes": 125e6}, "125MB/s")]
)
def test_a_collapse_says_where_the_time_went_and_names_a_cap(tmp_path, cap, rate):
    host = Host(state="collapsed", ratio=0.02, suspect=BARRIERS, lost_time={"reads_and_writes": 1}, **cap)
    words = CASES["TargetCollapsed"].words | {"runbook_url": "docs/runbook.md#diskprobetargetcollapsed"}
    words["description"] += f" Where the time went: reads and writes 100%. The disks are held at {rate}."
    alert = ("DiskprobeTargetCollapsed", HARDWARE | {"severity": "critical"}, words)
    check(tmp_path, [host], {10: {"TargetCollapsed": 1}}, alert, 5)


@pytest.mark.parametrize("figures", [None, (50, None), (None, 0.3)])
def test_slow_syncs_page_without_their_figures(tmp_path, figures):
    words = {
        "summary": "data on db: syncs are slow",
        "description": "Commits to this filesystem wait as the heartbeat's do.",
        "suspect": NOTHING_CHANGED,
        "runbook_url": "docs/runbook.md#diskprobesyncscollapsed",
    }
    host = Host(heartbeat=("collapsed", "over_ceiling"), slow_syncs=figures, lost_time={"cpu_wait": 0.02})
    alert = ("DiskprobeSyncsCollapsed", HARDWARE | {"severity": "critical"}, words)
    check(tmp_path, [host], {15: {"SyncsCollapsed": 1}}, alert, 5)


def test_hostile_names_stay_text_in_the_annotations_queries(tmp_path):
    target = 'a"} or vector(1) \\ {{ . }} %s'
    words = CASES["TargetCollapsed"].words | {
        "summary": f"{target} on db is down to 0.02 of its baseline",
        "suspect": NOTHING_CHANGED,
        "runbook_url": "docs/runbook.md#diskprobetargetcollapsed",
    }
    alert = ("DiskprobeTargetCollapsed", HARDWARE | {"target": target, "severity": "critical"}, words)
    check(tmp_path, [Host(target=target, state="collapsed", ratio=0.02)], {10: {"TargetCollapsed": 1}}, alert)


def test_extra_target_labels_reach_the_alert_and_the_newest_suspect_wins(tmp_path):
    extra = {"node": "db", "team": "storage"}
    host = Host(stale_markers=False, labels=extra, state="collapsed", ratio=0.02, suspect=("aaa", "1", "2"))
    words = CASES["TargetCollapsed"].words | {"runbook_url": "docs/runbook.md#diskprobetargetcollapsed"}
    alert = ("DiskprobeTargetCollapsed", HARDWARE | extra | {"severity": "critical"}, words)
    check(tmp_path, [host.at(9, suspect=BARRIERS)], {10: {"TargetCollapsed": 1}}, alert)
