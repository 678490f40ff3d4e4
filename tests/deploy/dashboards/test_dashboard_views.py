"""The tables and colours that a user sees, for made-up hosts under real Prometheus servers and the rules."""

import contextlib

import pytest

from deploy.alerts.staged import exporting, hurried_rules
from deploy.alerts.timeline import NEW, OLD, READ, WRITE, hosts
from deploy.dashboards.boards import BOARDS
from deploy.dashboards.grafana import view
from lab.prometheus import prometheus
from lab.shell import wait_for

MATRIX = "Of baseline, by kernel and workload"
KERNEL = "release\\workload"
COLLAPSED = {"release": NEW, "state": "collapsed", "ratio": 0.3, "suspect": ("barriers", "off", "on")}
BAD_ROLLOUT = hosts(5, **COLLAPSED) + hosts(1, "spared", release=NEW) + hosts(2, "old")
PAGED = 'ALERTS{alertname="DiskprobeKernelRegression", alertstate="firing"}'
EVALUATED = "count(release_workload:diskprobe_baseline:median_ratio)"


@contextlib.contextmanager
def server_of(folder, job, external_labels=None, rules=True):
    folder.mkdir(exist_ok=True)
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s", "external_labels": external_labels},
        "rule_files": [hurried_rules(folder)] if rules else [],
        "scrape_configs": [{"job_name": "made-up", "honor_labels": True} | job],
    }
    with prometheus(folder, config) as server:
        yield server


@contextlib.contextmanager
def watching(folder, fleet, **external_labels):
    with (
        exporting(fleet) as address,
        server_of(folder, {"static_configs": [{"targets": [address]}]}, external_labels) as server,
    ):
        # That alert is raised until the rules have seen the first scrape.
        settled = f'{EVALUATED} unless on () ALERTS{{alertname="DiskprobeAbsent"}}'
        wait_for(lambda: server.query(settled), "the rules")
        yield server


def counts(fleet):
    names = ["Collapsed", "Degraded", "Healthy", "Hosts up", "Hosts down"]
    return [text for name in names for text in fleet[name]]


def test_a_healthy_fleet_is_green_and_lists_no_fault(tmp_path):
    with watching(tmp_path, hosts(3) + hosts(1, "new", release=NEW)) as server:
        fleet, rollout = view(server, BOARDS["fleet"]), view(server, BOARDS["rollout"])
    assert counts(fleet) == ["0", "0", "4 green", "4 green", "0"]
    assert {row["Of baseline"] for row in fleet["Worst targets, and what changed on them"]} == {"100% green"}
    assert (
        fleet["Alerts"] == fleet["Findings"] == rollout["Slowest targets"] == rollout["First suspects"] == []
    )
    assert rollout[MATRIX] == [{KERNEL: each, WRITE: "100% green", READ: "100% green"} for each in (NEW, OLD)]
    assert rollout["Progress"] == [
        {"release": NEW, "Hosts": "1", "Of fleet": "25%"},
        {"release": OLD, "Hosts": "3", "Of fleet": "75%"},
    ]


@pytest.fixture(scope="module")
def bad_rollout(tmp_path_factory):
    with watching(tmp_path_factory.mktemp("rollout"), BAD_ROLLOUT) as server:
        wait_for(lambda: server.query(PAGED), "the page")
        yield {name: view(server, board) for name, board in BOARDS.items()}


def test_a_bad_rollout_is_red_in_its_writes_and_names_the_change(bad_rollout):
    fleet, rollout, host = (bad_rollout[name] for name in ("fleet", "rollout", "host"))
    assert counts(fleet) == ["5 red", "0", "3 green", "8 green", "0"]
    page = {"alertname": "DiskprobeKernelRegression", "severity": "critical", "alertstate": "firing"}
    assert fleet["Alerts"] == [page | {"Count": "1"}]
    assert rollout[MATRIX] == [
        {KERNEL: NEW, WRITE: "30% red", READ: "100% green"},
        {KERNEL: OLD, WRITE: "100% green", READ: "100% green"},
    ]
    change = {"release": NEW, "setting": "barriers", "before": "off", "after": "on"}
    assert rollout["First suspects"] == [change | {"Targets": "5"}]
    slow = change | {"target": "data", "workload": WRITE, "Of baseline": "30% red"}
    assert rollout["Slowest targets"] == [slow | {"instance": f"db{number}"} for number in range(5)]
    assert rollout["Slow hosts"] == [f"{NEW}: 5"]
    assert host["Verdicts"] == [f"data {WRITE}: collapsed red", f"data {READ}: healthy green"]
    assert f"data {WRITE}: 120 MB/s" in host["Throughput against baseline"]


def test_an_ha_pair_beside_a_cluster_with_the_same_names_changes_no_panel(tmp_path, bad_rollout):
    east = [host.labelled(cluster="east", replica=half) for host in BAD_ROLLOUT for half in "ab"]
    unlike = {"release": "5.0.0", "baseline_release": "5.0.0", "model": "B", "baseline": 900e6, "ratio": 0.9}
    west = hosts(7, labels={"cluster": "west"}, finding=("low_space", "/data"), **unlike)
    with watching(tmp_path, east + west) as server:
        wait_for(lambda: server.query(PAGED), "the page")
        for name, board in BOARDS.items():
            assert view(server, board, cluster="east") == bad_rollout[name]
        assert view(server, BOARDS["rollout"], cluster="west")["Hosts by kernel"] == ["5.0.0: 7"]


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_the_worse_of_two_shards_shows_and_an_empty_cell_has_no_colour(tmp_path, order):
    spared = hosts(5, "spared", release=NEW) + hosts(1, "old", state="learning")
    with (
        watching(tmp_path / "bad", hosts(5, **COLLAPSED), shard=order[0]) as bad,
        watching(tmp_path / "good", spared, shard=order[1]) as good,
    ):
        job = {
            "metrics_path": "/federate",
            "params": {"match[]": ['{__name__=~".*diskprobe_.*"}']},
            "static_configs": [{"targets": [bad.address, good.address]}],
        }
        with server_of(tmp_path, job, rules=False) as both:
            wait_for(lambda: both.query(f"{EVALUATED} == 5"), "both shards")
            rollout = view(both, BOARDS["rollout"])
    assert rollout[MATRIX] == [
        {KERNEL: NEW, WRITE: "30% red", READ: "100% green"},
        {KERNEL: OLD, WRITE: "", READ: "100% green"},
    ]
    assert rollout[f"Of baseline: {WRITE}"] == [f"{NEW}: 30%"]
    assert rollout["Hosts by kernel"] == [f"{NEW}: 10", f"{OLD}: 1"]
