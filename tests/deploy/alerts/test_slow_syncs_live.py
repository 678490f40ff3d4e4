"""From a model disk's slow flushes to a firing alert, through the real daemon and a real Prometheus."""

import re

from deploy.alerts.staged import hurried_rules
from lab.daemon import Daemon
from lab.model_disk import model_filesystem
from lab.prometheus import prometheus, scrape_config
from lab.shell import wait_for


def test_a_slow_tail_pages_with_its_figures_and_a_stall_is_a_ticket(folder):
    with model_filesystem(folder / "data") as (disk, speed):
        # The one workload only reads, so the heartbeat alone meets the flushes.
        target = {"path": disk.path, "name": "data", "workloads": ["direct_read_1"], "heartbeat": "5ms"}
        config = {"write_budget": "100GiB", "file_size": "8MiB", "targets": [target]}
        with (
            Daemon(folder, config=config) as daemon,
            prometheus(
                folder, scrape_config(daemon.address) | {"rule_files": [hurried_rules(folder)]}
            ) as server,
        ):

            def firing(name):
                alerts = server.api("alerts")["alerts"]
                return [
                    each
                    for each in alerts
                    if (each["labels"]["alertname"], each["state"]) == (name, "firing")
                ]

            wait_for(lambda: server.query("diskprobe_heartbeat_baseline_seconds"), "a baseline", 90)
            assert firing("DiskprobeSyncsCollapsed") == []

            speed.slow_flush_seconds, speed.slow_flush_every = 0.3, 50
            [page] = wait_for(lambda: firing("DiskprobeSyncsCollapsed"), "the page", 120)

            speed.flush_seconds = 3
            wait_for(lambda: daemon.metrics().value("diskprobe_stalls_total"), "a stall")
            speed.lift_limits()
            [ticket] = wait_for(lambda: firing("DiskprobeSyncStalled"), "the ticket")
            rules = [rule for group in server.api("rules")["groups"] for rule in group["rules"]]

    assert (page["labels"]["severity"], ticket["labels"]["severity"]) == ("critical", "warning")
    assert re.fullmatch(
        rf"data on {daemon.address}: 1 sync in \d+ takes \d+ ms", page["annotations"]["summary"]
    )
    assert "Where the time went: " in page["annotations"]["description"]
    assert [rule["name"] for rule in rules if rule["health"] != "ok"] == []
