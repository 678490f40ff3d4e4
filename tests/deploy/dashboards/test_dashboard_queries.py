"""Every query of every dashboard finds data in a real Prometheus that scrapes a real daemon."""

import contextlib
import re
from pathlib import Path

import pytest

from deploy.alerts.alertmanager import QuietHandler, serving
from deploy.alerts.staged import daemon_without_barriers, hurried_rules, learn
from deploy.dashboards.boards import BOARDS, panels
from deploy.dashboards.grafana import answer, choose_variables, view
from lab.cgroups import cgroup
from lab.model_disk import READS_AT_A_CAP, model_filesystem
from lab.prometheus import prometheus
from lab.shell import REPO, wait_for

# A loop device has no link, so these alone are stand-ins.
LINK_SERIES = """\
diskprobe_link_ceiling_bytes_per_second{target="data"} 6e8
diskprobe_disk_link_bytes_per_second{device="sda",bus="sas"} 6e8
diskprobe_disk_link_max_bytes_per_second{device="sda",bus="sas"} 12e8
diskprobe_finding{target="data",kind="above_link_speed",subject="sda"} 1
diskprobe_finding{target="data",kind="link_degraded",subject="sda"} 1
"""


class Links(QuietHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.end_headers()
        self.wfile.write(LINK_SERIES.encode())


def fleet_config(folder, daemon, links):
    """One daemon scraped as ten hosts, of which five seem to run another kernel."""
    other_kernel = {
        "source_labels": ["__name__", "instance"],
        "regex": "diskprobe_(kernel|baseline)_info;db[5-9]",
        "target_label": "release",
        "replacement": "next",
    }
    upgraded = other_kernel | {
        "regex": "diskprobe_baseline_info;db[5-9]",
        "target_label": "__name__",
        "replacement": "diskprobe_upgraded_info",
    }
    hosts = [{"targets": [daemon], "labels": {"instance": f"db{n}", "node": f"db{n}"}} for n in range(10)]
    # A loop device has no model either, and peers need one.
    model = {"source_labels": ["__name__"], "regex": "diskprobe_target_info", "target_label": "model"}
    return {
        "global": {"scrape_interval": "2s", "evaluation_interval": "1s"},
        "rule_files": [hurried_rules(folder)],
        "scrape_configs": [
            {
                "job_name": "diskprobe",
                "static_configs": hosts,
                "metric_relabel_configs": [other_kernel, upgraded, model | {"replacement": "loop"}],
            },
            {"job_name": "links", "static_configs": [{"targets": [links], "labels": {"instance": "db0"}}]},
        ],
    }


@contextlib.contextmanager
def limited_cgroup(device):
    """Yields the name of an idle cgroup that has a limit on the device."""
    with cgroup() as group, group.limited(device, "wbps", 1 << 20), contextlib.ExitStack() as undo:
        # Where the limit is in version 1, the pressure is in version 2 beside it.
        if (beside := Path("/sys/fs/cgroup/unified", group.folder.name)).parent.exists():
            beside.mkdir()
            undo.callback(beside.rmdir)
        yield group.name


@contextlib.contextmanager
def troubled_fleet(folder):
    """One target collapses, one is gone and one meets a cap. A fourth stalls, then misses its ceiling."""
    gone = {"path": folder / "gone", "name": "gone", "workloads": ["direct_read_1"]}
    with (
        model_filesystem(folder / "jerky") as (model, speed),
        # Slow flushes on the same disk would keep its rate from lying flat.
        model_filesystem(folder / "capped") as (capped_model, cap),
        limited_cgroup(model.device) as application,
    ):
        cap.iops = 1500
        capped = {"path": capped_model.path, "name": "capped", "workloads": ["reads_4", "reads_16"]}
        jerky = {
            "path": model.path,
            "name": "jerky",
            "workloads": ["direct_read_1"],
            "heartbeat": "20ms",
            "max_sync_p99": "50ms",
            "cgroup": application,
        }
        config = {
            "workloads": READS_AT_A_CAP,
            "targets": [gone, capped, jerky],
            "detector": {"learning_runs": 24},
        }
        with (
            serving(Links) as links,
            daemon_without_barriers(folder, **config) as (daemon, disk),
            prometheus(folder, fleet_config(folder, daemon.address, links)) as server,
        ):

            def scraped(series):
                wait_for(lambda: server.query(series), series, 90)

            learn(daemon)
            scraped('diskprobe_heartbeat_baseline_seconds{target="jerky"}')
            scraped('count(diskprobe_baseline_ratio{target="capped", instance="db0"}) == 2')
            cap.iops = 60
            stalls = daemon.metrics().value("diskprobe_stalls_total", target="jerky")
            speed.flush_seconds = 2
            wait_for(
                lambda: daemon.metrics().value("diskprobe_stalls_total", target="jerky") > stalls, "a stall"
            )
            speed.flush_seconds = 0
            speed.slow_flush_seconds, speed.slow_flush_every = 0.1, 10
            scraped('diskprobe_heartbeat_slow_seconds{target="jerky"}')
            disk.remount("barrier=1")
            scraped('{__name__=~"diskprobe_held_.+", instance="db0"}')
            daemon.wait_for_verdict("collapsed", ["buffered_fsync_4"])
            scraped('diskprobe_suspect_info{instance="db0"}')
            scraped('ALERTS{alertname="DiskprobeKernelRegression"}')
            yield server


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
    for title, rows in view(server, board).items():
        if not rows:
            yield f"{board['title']}: {title}: Grafana's transformers leave nothing"


def test_every_panel_variable_and_annotation_finds_data(folder):
    with troubled_fleet(folder) as server:
        assert [fault for board in BOARDS.values() for fault in faults(server, board)] == []


@pytest.mark.parametrize("line", LINK_SERIES.splitlines())
def test_a_stand_in_is_as_the_catalogue_has_it(line):
    name, labels = line.split("{")[0], re.findall(r"(\w+)=", line)
    assert f'"{name}" [{", ".join(labels)}]' in (REPO / "src/render/metrics/catalogue.rs").read_text()
