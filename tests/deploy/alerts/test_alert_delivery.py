"""The example's routes and inhibit rules, in a real Alertmanager."""

from deploy.alerts.alertmanager import alertmanager
from lab.shell import wait_for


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
        alert("SlowUnderLoad", **on("mild", "old")),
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


def test_a_held_rollout_is_sent_to_nobody(tmp_path):
    with alertmanager(tmp_path, group_wait="0s") as manager:
        manager.alerts(post=[alert("HoldRollout", "none", instance="db", release="new")])
        [held] = manager.alerts()
    assert held["receivers"] == [{"name": "nobody"}]


def test_a_hung_host_is_one_notification_with_a_target_or_without(tmp_path):
    def stalled(instance):
        return [
            alert("FilesystemInTrouble", "critical", kind="stalled", instance=instance, mountpoint=f"/{each}")
            for each in range(30)
        ]

    target = alert("Stalled", "critical", instance="probed", target="data")
    finding = alert("FilesystemInTrouble", kind="device_errors", instance="probed", mountpoint="/0")
    with alertmanager(tmp_path, group_wait="2s") as manager:
        manager.alerts(post=[target, finding, *stalled("probed"), *stalled("watched")])
        wait_for(lambda: len(manager.notifications) >= 3, "the notifications", 20)

    assert sorted(
        (each["receiver"], each["commonLabels"].get("instance"), len(each["alerts"]))
        for each in manager.notifications
    ) == [("pager", "probed", 1), ("pager", "watched", 30), ("ticket", "probed", 1)]
