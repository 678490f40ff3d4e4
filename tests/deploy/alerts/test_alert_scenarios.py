"""What fires, and what does not, through rollouts, reboots and rollbacks."""

import pytest

from deploy.alerts.cases import expected
from deploy.alerts.timeline import NEW, OLD, Host, check, hosts, quiet

COLLAPSED = {"state": "collapsed", "ratio": 0.55}
DEGRADED = {"state": "degraded", "ratio": 0.7}
FAR_BELOW = {"state": "collapsed", "ratio": 0.02}
REIMAGED = {"release": NEW, "baseline_release": NEW, "booted": 0}


def test_a_harmless_rollout_is_silent(tmp_path):
    upgraded = [
        host.at(10, up=0).at(25, up=1, release=NEW, ratio=None).at(30, ratio=0.95) for host in hosts(6)
    ]
    reimaged = [host.at(10, **REIMAGED, state="learning").at(70, state="healthy") for host in hosts(5, "new")]
    check(tmp_path, upgraded + reimaged + hosts(5, "old"), quiet(range(0, 181, 5)), step=5)


def test_four_hosts_are_not_a_group_however_many_targets_they_have(tmp_path):
    fleet = [host for target in "ab" for host in hosts(4, target=target, release=NEW, **COLLAPSED)]
    check(tmp_path, fleet, {20: {"TargetCollapsed": 8}}, step=5)


def test_a_few_slow_hosts_among_many_do_not_blame_the_kernel(tmp_path):
    check(tmp_path, hosts(5, release=NEW, **DEGRADED) + hosts(6, "fine", release=NEW), {20: {}}, step=5)


def test_a_kernel_that_hurts_one_disk_model_is_blamed_and_the_model_is_not(tmp_path):
    fleet = hosts(5, release=NEW, model="NVMe", **DEGRADED) + hosts(12, "sata", release=NEW, model="SATA")
    check(tmp_path, fleet, {20: {"KernelRegression": 1}}, step=5)


def test_canaries_of_different_models_count_together(tmp_path):
    fleet = [Host(model, model=model, release=NEW, **COLLAPSED) for model in "ABCDE"]
    check(tmp_path, fleet, {5: {"KernelRegression": 1}}, step=5)


def test_a_minority_that_collapses_blames_the_kernel_and_no_host_pages(tmp_path):
    fleet = hosts(5, release=NEW, **COLLAPSED) + hosts(12, "fine", release=NEW)
    check(tmp_path, fleet, {minute: {"KernelRegression": 1} for minute in (5, 10, 70)}, step=5)


def test_new_firmware_is_not_blamed_on_an_earlier_harmless_kernel(tmp_path):
    fleet = hosts(5, release=NEW, firmware="2", suspect=("firmware", "1", "2"), **COLLAPSED)
    check(tmp_path, fleet, {20: {"DiskModelRegression": 1}}, step=5)


def test_shared_storage_that_slows_with_no_change_is_one_group(tmp_path):
    words = {
        "summary": "Disks of model unknown with firmware unknown are down to 0.55 of their baseline",
        "description": "buffered_fsync_4 went from 400MB/s to 220MB/s on 5 of the 5 hosts that have "
        "these disks.",
        "suspect": "nothing changed on these hosts, so look at the storage behind them",
        "runbook_url": "docs/runbook.md#diskprobediskmodelregression",
    }
    alert = ("DiskprobeDiskModelRegression", {"severity": "critical"}, words)
    check(tmp_path, hosts(5, model="", firmware="", **COLLAPSED), {5: {"DiskModelRegression": 1}}, alert, 5)


def test_a_rollback_pages_nobody_and_the_group_outlasts_its_hosts(tmp_path):
    # The verdict outlives the boot, and the kernel gone back to is not the baseline's.
    fleet = [Host("canary", release=NEW, **FAR_BELOW)]
    fleet += [host.at(15, release=NEW, **FAR_BELOW) for host in hosts(4)]
    for host in fleet:
        host.at(25, up=0).at(30, up=1, release="4.10.0", judged=False)
        host.at(45, state="healthy", ratio=1)
    both = {"KernelRegression": 1, "TargetCollapsed": 1}
    expected = {10: {"TargetCollapsed": 1}, 20: both, 35: both, 60: {"KernelRegression": 1}, 75: {}}
    check(tmp_path, fleet, expected, step=5)


def test_a_reboot_does_not_resolve_a_collapse(tmp_path):
    host = Host(**FAR_BELOW).at(12, up=0).at(27, up=1, judged=False).at(32, judged=True)
    check(tmp_path, [host], {minute: {"TargetCollapsed": 1} for minute in range(10, 60, 2)}, step=2)


def test_a_collapse_does_not_clear_with_age(tmp_path):
    check(tmp_path, [Host(**FAR_BELOW)], {3000: {"TargetCollapsed": 1, "TargetSlow": 1}}, step=300)


def test_one_hosts_overlapping_series_break_no_rule(tmp_path):
    moved = Host("moved", stale_markers=False, labels={"pod": "a"}, finding=("barriers_off", "/data"))
    moved.at(8, labels={"pod": "b"}, release="4.14.0", baseline_release="4.14.0", firmware="2")
    moved.at(10, release=OLD, model="B")
    fleet = [moved, *hosts(5, release=NEW, booted=0, **COLLAPSED), *hosts(5, "old")]
    check(tmp_path, fleet, {minute: {"KernelRegression": 1} for minute in range(5, 20)})


def test_overlapping_kernels_count_for_the_newer_series(tmp_path):
    fleet = [host.at(3, release=NEW, **COLLAPSED) for host in hosts(5, stale_markers=False)]
    check(tmp_path, fleet, {7: {}, 8: {"KernelRegression": 1}})


def test_a_host_whose_kernel_is_unknown_still_alerts(tmp_path):
    host = Host(release="unknown", finding=("read_only", "/data"), **FAR_BELOW)
    check(tmp_path, [host], {30: {"TargetCollapsed": 1, "Finding": 1}}, step=5)


def test_a_standing_verdict_pages_whatever_its_ratio_and_its_rule_do(tmp_path):
    host = Host(state="collapsed")
    for minute in range(0, 30, 6):
        host.at(minute, ratio=0.3, latest=0.1, rule="deep_drop").at(minute + 2, ratio=None, latest=None)
        host.at(minute + 4, ratio=0.7, latest=1.1, rule="lasting_drop")
    check(tmp_path, [host], {9: {}} | {minute: {"TargetCollapsed": 1} for minute in range(10, 30)})


def test_a_floor_that_no_host_reaches_blames_neither_kernel_nor_model(tmp_path):
    fleet = hosts(5, release=NEW, state="collapsed", rule="under_floor")
    check(tmp_path, fleet, {20: {"TargetCollapsed": 5}}, step=5)


def test_a_group_that_dissolves_before_it_pages_lets_its_hosts_page(tmp_path):
    fleet = hosts(5, release=NEW, **COLLAPSED)
    fleet[0].at(3, state="healthy", ratio=1)
    check(tmp_path, fleet, {12: {}, 13: {"TargetCollapsed": 4}})


def test_a_paused_collapse_keeps_its_ticket_and_does_not_page(tmp_path):
    check(tmp_path, [Host(paused=1, **COLLAPSED)], {30: {}, 60: {"TargetSlow": 1}}, step=5)


def test_reimaged_hosts_still_page_after_they_learn_the_slow_speed(tmp_path):
    fleet = [host.at(60, state="healthy") for host in hosts(5, **REIMAGED, state="learning", baseline=220e6)]
    check(tmp_path, fleet + hosts(5, "old"), {3000: {"KernelSlowerThanPeers": 1}}, step=300)


def test_reimaged_hosts_page_though_no_scrape_saw_them_learning(tmp_path):
    fleet = [host.at(60, provisional=None) for host in hosts(5, **REIMAGED, provisional=1, baseline=220e6)]
    check(tmp_path, fleet + hosts(5, "old"), {120: {"KernelSlowerThanPeers": 1}}, step=20)


def test_a_baseline_that_stays_provisional_for_a_day_is_a_ticket(tmp_path):
    alert, labels, words = expected("StillLearning")
    words["description"] = "It has only a provisional one, against which only a deep drop shows."
    fleet = [Host(provisional=1), Host("settled", provisional=1).at(60, provisional=None)]
    check(tmp_path, fleet, {1380: {}, 1440: {"StillLearning": 1}}, (alert, labels, words), 60)


@pytest.mark.parametrize(
    "new",
    [
        pytest.param({"state": "learning", "baseline": 900e6}, id="the new kernel is the faster one"),
        pytest.param({"state": "learning", "baseline": 100e6, "model": "B"}, id="other hardware"),
        pytest.param({"state": "learning", "baseline": 100e6, "target": "logs"}, id="another role"),
        pytest.param({"baseline": 220e6}, id="an accepted baseline"),
    ],
)
def test_peers_stay_quiet_for(tmp_path, new):
    old = [host.at(10, state="healthy") for host in hosts(5, "old", state="learning")]
    check(tmp_path, hosts(5, **REIMAGED, **new) + old, {90: {}}, step=10)


def test_a_host_that_was_always_slow_gets_a_ticket_on_its_peers_kernel(tmp_path):
    labels = {"job": "diskprobe", "instance": "db", "target": "data", "release": OLD, "severity": "warning"}
    words = {
        "summary": "data on db takes 0.10 of its peers' speed for normal",
        "description": "The baseline of buffered_fsync_4 is 400MB/s on the median peer, and 40MB/s here.",
        "suspect": "a setting or the disk itself; `diskprobe fleet` tells which",
        "runbook_url": "docs/runbook.md#diskprobetargetslowerthanpeers",
    }
    alert = ("DiskprobeTargetSlowerThanPeers", labels | {"model": "A", "firmware": "1"}, words)
    unlike = [Host("small", baseline=40e6, model="B"), Host("slightly", baseline=250e6)]
    fleet = [Host(baseline=40e6), *unlike, *hosts(5, "fine")]
    check(tmp_path, fleet, {50: {}, 60: {"TargetSlowerThanPeers": 1}}, alert, step=10)


def test_load_is_a_ticket_only_when_it_is_slow_and_most_of_the_time(tmp_path):
    busy = {"state": "unknown", "rule": "slow_under_load"}
    idle = {"state": "healthy", "rule": None, "ratio": 1}
    backup = Host("backup").at(60, **busy, ratio=0.1).at(80, **idle)
    mostly = Host("mostly")
    for minute in range(0, 120, 20):
        mostly.at(minute, **busy, ratio=0.1).at(minute + 15, **idle)
    fleet = [backup, mostly, Host("coping", **busy, ratio=0.7)]
    check(tmp_path, fleet, {minute: {"SlowUnderLoad": 1} for minute in (40, 80, 120)}, step=5)


def test_an_io_error_before_the_first_scrape_pages(tmp_path):
    check(tmp_path, [Host(io_errors=1, last_run=("failed", "io_error"))], {0: {"IOErrors": 1}})


def test_a_stall_that_paged_leaves_no_ticket(tmp_path):
    host = Host(stall_seconds=300, last_run=("stalled", "deadline"))
    host.at(10, stall_seconds=0, last_run=("measured", "ok"))
    check(tmp_path, [host], {10: {"Stalled": 1}} | quiet(range(25, 90, 5)), step=5)


def test_results_that_never_came_or_that_a_budget_cannot_excuse_are_missing(tmp_path):
    never = Host("never", state="learning", ratio=None, last_run=("skipped", "misaligned"))
    starved = Host("starved", budget_limited=1, ratio=None, state="unknown", rule="budget", since=-1500)
    silent = Host("silent", ratio=None, state="unknown", rule="stale")
    check(tmp_path, [never, starved, silent], {60: {"NoResults": 3, "BudgetSpent": 1}}, step=5)
