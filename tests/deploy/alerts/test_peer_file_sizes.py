"""A larger file misses more of a cache, so only targets with one `file_size` are peers."""

import pytest

from deploy.alerts.cases import CASES, expected
from deploy.alerts.timeline import NEW, Host, check, hosts

SMALL, LARGE, NOT_EXPORTED = "67108864", "1073741824", ""
REIMAGED = {"release": NEW, "baseline_release": NEW, "booted": 0, "state": "learning"}


@pytest.mark.parametrize(("ours", "theirs"), [(LARGE, SMALL), (NOT_EXPORTED, SMALL), (LARGE, NOT_EXPORTED)])
def test_hosts_with_another_file_size_are_no_peers(tmp_path, ours, theirs):
    slow = {"baseline": 40e6, "file_size": ours}
    fleet = [Host(**slow), *hosts(5, "new", **REIMAGED, **slow), *hosts(5, "old", file_size=theirs)]
    check(tmp_path, fleet, {70: {}}, step=10)


def test_five_hosts_of_two_sizes_are_too_few_to_compare(tmp_path):
    fleet = [Host(baseline=40e6), *hosts(3, "small"), Host("large", file_size=LARGE)]
    check(tmp_path, fleet, {70: {}}, step=10)


@pytest.mark.parametrize("size", [SMALL, NOT_EXPORTED])
@pytest.mark.parametrize("name", ["KernelSlowerThanPeers", "TargetSlowerThanPeers"])
def test_an_alert_gives_the_figures_of_its_own_size(tmp_path, name, size):
    case, others = CASES[name], {"file_size": LARGE, "baseline": 900e6}
    fleet = [host.having(file_size=size) for host in case.fleet]
    fleet += hosts(6, "large", booted=-5000, **others) + hosts(6, "large-new", **REIMAGED, **others)
    check(tmp_path, fleet, {case.minute: {name: 1}}, expected(name), case.step)


@pytest.mark.parametrize("size", [SMALL, NOT_EXPORTED])
def test_a_slow_baseline_is_not_hidden_by_slower_hosts_of_another_size(tmp_path, size):
    fleet = [Host(baseline=40e6, file_size=size), *hosts(5, "peer", file_size=size)]
    fleet += hosts(9, "large", baseline=40e6, file_size=LARGE)
    check(tmp_path, fleet, {60: {"TargetSlowerThanPeers": 1}}, step=10)
