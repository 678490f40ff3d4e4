"""What holds an alert back must end, and must not blame what is innocent."""

import pytest

from deploy.alerts.timeline import NEW, OLD, Host, check, hosts


@pytest.mark.parametrize("release", [NEW, OLD])
def test_a_group_that_never_fires_silences_no_host(tmp_path, release):
    fleet = hosts(5, release=release, state="collapsed", ratio=0.3)
    for minute in range(4, 25, 5):
        fleet[0].at(minute, up=0).at(minute + 1, up=1)
    check(tmp_path, fleet, {20: {"TargetCollapsed": 4}})


def test_floors_missed_at_the_usual_speed_are_not_the_kernels_doing(tmp_path):
    fleet = hosts(5, release=NEW, state="collapsed", rule="under_floor", ratio=0.94)
    check(tmp_path, fleet, {15: {"TargetCollapsed": 5}}, step=5)


def test_a_rollback_does_not_page_for_slow_syncs_under_the_good_kernel(tmp_path):
    def rolled_back(name):
        host = Host(name, release=NEW, heartbeat=("collapsed", "severe_tail"))
        return host.at(20, up=0).at(25, up=1, release=OLD)

    cured = rolled_back("cured").at(55, heartbeat=("healthy", "within_baseline"))
    firing = {45: {"SyncsCollapsed": 2}, 100: {"SyncsCollapsed": 1, "SyncsSlow": 1}}
    check(tmp_path, [cured, rolled_back("still")], firing, step=5)


def test_a_held_target_is_not_set_against_its_peers(tmp_path):
    check(tmp_path, [Host(baseline=40e6, hold="scrub"), *hosts(5, "peer")], {80: {}}, step=10)


def test_a_shallow_collapse_that_was_once_deep_pages_whatever_its_ratio_does(tmp_path):
    host = Host(state="collapsed", rule="lasting_drop", ratio=0.35).at(5, ratio=None).at(10, ratio=0.7)
    check(tmp_path, [host], {10: {"TargetCollapsed": 1}, 55: {"TargetCollapsed": 1}}, step=5)
