"""Every query of every dashboard finds data in a real Prometheus that holds the whole catalogue."""

import itertools
import re

from deploy.alerts.timeline import BACKUP, CGROUP, DATABASE, NEW, WRITE, Host, hosts, selector
from deploy.catalogue import CATALOGUE
from deploy.dashboards.boards import BOARDS, panels
from deploy.dashboards.grafana import answer, choose_variables, views
from deploy.dashboards.servers import ruling, samples_of
from lab.shell import wait_for

IN_TROUBLE = {"/a": {"stall_seconds": 90}, "/b": {"slow": {"flush": 0.3}, "finding": ("barriers_off", "/b")}}
USERS = [BACKUP, DATABASE]
# The host dashboard opens on db0.
FLEET = [
    *hosts(5, release=NEW, state="collapsed", ratio=0.3, suspect=("barriers", "off", "on"), users=USERS),
    Host("db0", target="logs", release=NEW, workload="metadata_1", last_run=("skipped", "low_space")),
    Host("db0", target="wal", release=NEW, application_up=1, finding=("application_throttled", CGROUP)),
    Host("db0", target="fast", release=NEW, finding=("above_link_speed", "sda")),
    Host("db0", target="sas", release=NEW, finding=("link_degraded", "sda")),
    Host("db0", target=None, release=NEW, filesystems=IN_TROUBLE),
    *hosts(5, "reimaged", release=NEW, baseline_release=NEW, booted=0, state="learning"),
    *hosts(6, "old", booted=-5000),
]
# The values that a query selects or joins by. Any value serves for the other labels.
LABEL_VALUES = {
    "target": ["data"],
    "workload": [WRITE],
    "op": ["read", "write", "sync"],
    "percentile": ["50", "99"],
    "state": ["collapsed"],
    "device": ["sda"],
}


def rest_of_the_catalogue(samples):
    """For db0, each metric that the samples lack, with the type and labels that the catalogue gives it."""
    present = {series.partition("{")[0] for series, _, _ in samples}
    for name, metric in CATALOGUE.items():
        if name in present:
            continue
        for values in itertools.product(*(LABEL_VALUES.get(label, ["any"]) for label in metric.labels)):
            labels = {"job": "diskprobe", "instance": "db0"} | dict(zip(metric.labels, values, strict=True))
            if metric.kind == "histogram":
                yield selector(f"{name}_bucket", labels | {"le": "1"}), 1, 1
                yield selector(f"{name}_bucket", labels | {"le": "+Inf"}), 1, 1
                yield selector(f"{name}_count", labels), 1, 1
                yield selector(f"{name}_sum", labels), 1, 1
            else:
                yield selector(name, labels), 1, int(metric.kind == "counter")


def labels_with_data(server, query, values):
    """The label names of the series that hold a number, or None if none does."""
    found = [
        each["metric"]
        for each in answer(server, query, values)["result"]
        if any(value != "NaN" for _, value in each.get("values") or [each["value"]])
    ]
    return {label for labels in found for label in labels} if found else None


def faults(server, board):
    values = choose_variables(server, board)
    queries = [(panel["title"], query) for panel in panels(board) for query in panel["targets"]]
    queries += [(each["name"], each) for each in board["annotations"].get("list", [])]
    for title, query in queries:
        labels = labels_with_data(server, query, values)
        shown = set(re.findall(r"{{(\w+)}}", query.get("legendFormat", query.get("titleFormat", ""))))
        if labels is None:
            yield f"{board['title']}: {title}: no data from {query['expr']}"
        elif shown - labels:
            yield f"{board['title']}: {title}: no label {shown - labels}"


def test_every_panel_variable_and_annotation_finds_data(tmp_path):
    samples = samples_of(FLEET)
    with ruling(tmp_path, [*samples, *rest_of_the_catalogue(samples)]) as server:
        wait_for(lambda: server.query("release_model_target_workload:diskprobe_relearnt:peer_ratio"), "peers")
        assert [fault for board in BOARDS.values() for fault in faults(server, board)] == []
        for name, shown in views(server, *BOARDS).items():
            assert [title for title, rows in shown.items() if not rows] == [], (
                f"Grafana shows nothing in {name}"
            )
