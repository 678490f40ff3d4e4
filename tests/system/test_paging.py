"""From a model disk to a webhook, through the daemon and a real Prometheus and Alertmanager."""

import re

from deploy.alerts.alertmanager import alertmanager, example_prometheus_config
from deploy.alerts.staged import hurried_rules
from lab.daemon import DEFAULTS, Daemon
from lab.model_disk import slow_flush_filesystem
from lab.prometheus import prometheus
from lab.shell import wait_for


def test_a_collapse_pages_with_its_suspect_from_at_most_500_series(folder):
    with (
        slow_flush_filesystem(folder / "data", options="barrier=0") as disk,
        alertmanager(folder, group_wait="0s", group_interval="1s") as manager,
    ):
        config = {
            "interval": "500ms",
            "write_budget": "100GiB",
            "file_size": "8MiB",
            "detector": {"learning_runs": 5},
            "targets": [{"path": disk.path, "name": "data"}],
        }
        daemon = Daemon(folder, config=config)
        scraping = example_prometheus_config(manager, hurried_rules(folder), [{"targets": [daemon.address]}])
        scraping["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
        with daemon, prometheus(folder, scraping) as server:
            baselines = f"count(diskprobe_baseline_ratio) == {len(DEFAULTS)}"
            wait_for(lambda: server.query(baselines), "the baselines")
            wait_for(lambda: "barriers_off" in str(manager.received("ticket")), "the ticket")
            assert manager.received("pager") == []

            disk.remount("barrier=1")
            [alert] = wait_for(lambda: manager.received("pager"), "a page")[0]["alerts"]
            rules = [rule for group in server.api("rules")["groups"] for rule in group["rules"]]
            daemon.wait_for_verdict("collapsed", ["buffered_fsync_4"])
            # The machine's other disks and filesystems are not this target's.
            series = [
                each
                for each in daemon.metrics().samples
                if each.labels.get("device") in (None, disk.device.name)
                and each.labels.get("mountpoint") in (None, "", str(disk.path))
            ]

    assert alert["labels"]["alertname"] == "DiskprobeTargetCollapsed"
    assert re.search(r"is down to 0\.[0-7]\d of its baseline$", alert["annotations"]["summary"])
    assert (alert["labels"]["instance"], alert["labels"]["target"]) == (daemon.address, "data")
    assert alert["annotations"]["suspect"] == "barriers: off -> on"
    rate = r"[\d.]+[kMG]?(B| ops)/s"
    assert re.search(rf"_[14] {rate} -> {rate}", alert["annotations"]["description"])
    assert [rule["name"] for rule in rules if rule["health"] != "ok"] == []
    assert len(series) <= 500
