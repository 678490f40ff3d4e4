"""From the daemon to the webhook, through a real Prometheus and a real Alertmanager."""

import re

from deploy.alerts.alertmanager import alertmanager, example_prometheus_config
from deploy.alerts.staged import daemon_without_barriers, hurried_rules, learn
from lab.prometheus import prometheus
from lab.shell import wait_for


def test_a_collapse_pages_with_its_suspect_from_at_most_500_series(folder):
    with (
        daemon_without_barriers(folder) as (daemon, disk),
        alertmanager(folder, group_wait="0s", group_interval="1s") as manager,
    ):
        config = example_prometheus_config(manager, hurried_rules(folder), [{"targets": [daemon.address]}])
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        with prometheus(folder, config) as server:
            learn(daemon)
            wait_for(lambda: manager.received("ticket"), "the ticket for barriers_off")
            assert manager.received("pager") == []

            disk.remount("barrier=1")
            [alert] = wait_for(lambda: manager.received("pager"), "a page", 90)[0]["alerts"]
            rules = [rule for group in server.api("rules")["groups"] for rule in group["rules"]]
            # The machine's other disks are not this target's.
            series = [
                each
                for each in daemon.metrics().samples
                if each.labels.get("device") in (None, disk.device.name)
            ]

    assert alert["labels"]["alertname"] == "DiskprobeTargetCollapsed"
    assert re.search(r"is down to 0\.[0-7]\d of its baseline$", alert["annotations"]["summary"])
    assert (alert["labels"]["instance"], alert["labels"]["target"]) == (daemon.address, "data")
    assert alert["annotations"]["suspect"] == "barriers: off -> on"
    assert re.search(r"_[14] [\d.]+[kMG]B/s -> [\d.]+[kMG]B/s", alert["annotations"]["description"])
    assert [rule["name"] for rule in rules if rule["health"] != "ok"] == []
    assert len(series) <= 500


def alert(name, severity="warning", **labels):
    return {"labels": {"alertname": f"Diskprobe{name}", "severity": severity} | labels}


def test_a_group_silences_its_own_hosts_and_nothing_else(tmp_path):
    def on(instance, release="new", firmware="1"):
        return {
            "instance": instance,
            "target": "data",
            "release": release,
            "model": "A",
            "firmware": firmware,
        }

    heard = [
        alert("KernelRegression", "critical", release="new"),
        alert("DiskModelRegression", "critical", model="A", firmware="bad"),
        alert("TargetCollapsed", "critical", **on("elsewhere", "old")),
        alert("TargetCollapsed", "critical", team="another", **on("theirs")),
        alert("TargetCollapsed", "critical", cluster="another", **on("db0")),
        alert("TargetSlow", cluster="another", **on("elsewhere", "old")),
        alert("Stalled", "critical", instance="db", target="data"),
        alert("IOErrors", "critical", instance="db", target="data"),
        alert("Finding", kind="sync_without_flush", **on("db")),
        alert("Finding", kind="not_mounted", **on("unmounted", "old")),
        alert("TargetSlow", **on("mild", "old")),
        alert("SyncsCollapsed", "critical", **on("tail", "old")),
        alert("SyncsSlow", **on("mild", "old")),
        alert("SyncStalled", instance="db", target="data"),
        alert("ApplicationThrottled", kind="application_throttled", instance="db", target="data"),
    ]
    inhibited = [
        alert("KernelSlowerThanPeers", "critical", release="new"),
        alert("KernelSlightlySlower", release="new"),
        *(alert("TargetCollapsed", "critical", **on(f"db{number}")) for number in range(50)),
        alert("TargetCollapsed", "critical", **on("flashed", "old", "bad")),
        alert("CollapseAfterKernelChange", **on("db")),
        alert("TargetSlowerThanPeers", **on("db")),
        alert("SlowUnderLoad", **on("db")),
        alert("Finding", kind="option_ignored", **on("db")),
        alert("CollapseAfterKernelChange", **on("elsewhere", "old")),
        alert("TargetSlow", **on("elsewhere", "old")),
        alert("SyncsCollapsed", "critical", **on("db")),
        alert("SyncsCollapsed", "critical", **on("flashed too", "old", "bad")),
        alert("SyncsCollapsed", "critical", **on("elsewhere", "old")),
        alert("SyncsSlow", **on("db")),
        alert("SyncsSlow", **on("elsewhere", "old")),
        alert("SyncsSlow", **on("tail", "old")),
        alert("NoResults", instance="db", target="data"),
        alert("NoResults", instance="unmounted", target="data"),
    ]
    with alertmanager(tmp_path, group_wait="2s") as manager:
        manager.alerts(post=heard + inhibited)
        wait_for(lambda: len(manager.notifications) >= len(heard), "the notifications", 20)
        active = [each for each in manager.alerts() if not each["status"]["inhibitedBy"]]

    def identities(alerts):
        return sorted(sorted(each["labels"].items()) for each in alerts)

    assert identities(active) == identities(heard)
    for receiver, severity in (("pager", "critical"), ("ticket", "warning")):
        sent = [each for notification in manager.received(receiver) for each in notification["alerts"]]
        assert identities(sent) == identities(
            each for each in heard if each["labels"]["severity"] == severity
        )
