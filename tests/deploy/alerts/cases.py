"""For each alert: hosts that raise it, the minute at which it fires, and its labels and words."""

from dataclasses import dataclass, field

from deploy.alerts.timeline import ALERTS, CGROUP, NEW, OLD, Host, hosts

HOST = {"job": "diskprobe", "instance": "db"}
TARGET = HOST | {"target": "data"}
HARDWARE = TARGET | {"release": OLD, "model": "A", "firmware": "1"}
BARRIERS = ("barriers", "off", "on")
NOTHING_CHANGED = "nothing changed on the host, so look at the disk or the storage behind it"
BY_THE_BACKUP = "backup.service makes 94% of the requests, and usually none"
BUSY_DISK = "docs/runbook.md#a-busy-disk"


@dataclass
class Case:
    fleet: list
    minute: int
    labels: dict
    words: dict
    severity: str = "warning"
    step: int = 5
    # The other alerts that these hosts have raised by then.
    beside: dict = field(default_factory=dict)


CASES = {
    "KernelRegression": Case(
        hosts(5, release=NEW, state="collapsed", ratio=0.55, suspect=BARRIERS)
        + hosts(1, "spared", release=NEW)
        + hosts(2, "old"),
        5,
        {"release": NEW},
        {
            "summary": "Storage on kernel 4.13.0 is down to 0.55 of its baseline",
            "description": "buffered_fsync_4 went from 400MB/s to 220MB/s on 5 of the 6 hosts that moved "
            "to this kernel. Hosts on other kernels are at 1.00. Stop the rollout.",
            "suspect": "barriers: off -> on (first on 5 targets)",
        },
        "critical",
    ),
    "KernelSlowerThanPeers": Case(
        hosts(5, release=NEW, baseline_release=NEW, booted=0, state="learning", ratio=0.55) + hosts(5, "old"),
        20,
        {"release": NEW},
        {
            "summary": "New hosts on kernel 4.13.0 reach 0.55 of their peers' storage speed",
            "description": "buffered_fsync_4 on data (A) runs at 400MB/s under 4.8.0 and at 220MB/s under "
            "this kernel. These hosts have no older baseline, so their own verdicts will not show it. "
            "Stop the rollout.",
            "suspect": "kernel 4.13.0, or the image that it came in",
        },
        "critical",
    ),
    "DiskModelRegression": Case(
        hosts(5, firmware="2", state="collapsed", ratio=0.5, suspect=("firmware", "1", "2"))
        + hosts(6, "old"),
        5,
        {"model": "A", "firmware": "2"},
        {
            "summary": "Disks of model A with firmware 2 are down to 0.50 of their baseline",
            "description": "buffered_fsync_4 went from 400MB/s to 200MB/s on 5 of the 5 hosts that have "
            "these disks.",
            "suspect": "firmware: 1 -> 2 (first on 5 targets)",
        },
        "critical",
    ),
    "TargetCollapsed": Case(
        [Host(state="collapsed", ratio=0.02, suspect=BARRIERS)],
        10,
        HARDWARE,
        {
            "summary": "data on db is down to 0.02 of its baseline",
            "description": "From baseline to latest run: buffered_fsync_4 400MB/s -> 8MB/s.",
            "suspect": "barriers: off -> on",
        },
        "critical",
    ),
    "CollapseLasts": Case(
        [Host(state="collapsed", rule="lasting_drop", ratio=0.55)],
        120,
        HARDWARE,
        {
            "summary": "data on db is down to 0.55 of its baseline",
            "description": "From baseline to latest run: buffered_fsync_4 400MB/s -> 220MB/s.",
            "suspect": NOTHING_CHANGED,
        },
        "critical",
        step=10,
        beside={"TargetSlow": 1},
    ),
    "CollapseAfterKernelChange": Case(
        [Host(release=NEW, state="collapsed", ratio=0.55, suspect=("kernel", OLD, NEW))],
        30,
        HARDWARE | {"release": NEW},
        {
            "summary": "data on db has collapsed, and its kernel went from 4.8.0 to 4.13.0",
            "description": "From baseline to latest run: buffered_fsync_4 400MB/s -> 220MB/s.",
            "suspect": "kernel: 4.8.0 -> 4.13.0",
        },
        beside={"TargetCollapsed": 1},
    ),
    "TargetSlow": Case(
        [Host(state="degraded", ratio=0.75)],
        60,
        HARDWARE,
        {
            "summary": "data on db has been slower than it should be for an hour",
            "description": "From baseline to latest run: buffered_fsync_4 400MB/s -> 300MB/s.",
            "suspect": NOTHING_CHANGED,
        },
    ),
    "TargetFaster": Case(
        [Host(state="faster", ratio=3, suspect=("nobarrier", "", "set"))],
        30,
        HARDWARE,
        {
            "summary": "data on db is far above its baseline: check that syncs are still real",
            "description": "From baseline to latest run: buffered_fsync_4 400MB/s -> 1.2GB/s.",
            "suspect": "nobarrier: none -> set",
        },
    ),
    "SlowUnderLoad": Case(
        [Host(state="unknown", rule="slow_under_load", ratio=0.1)],
        30,
        HARDWARE,
        {
            "summary": "data on db is busy and below half of its baseline",
            "description": "Most runs of the last hour met unusual load, so the verdict may not have moved. "
            "buffered_fsync_4 is at 0.10 of its baseline of 400MB/s.",
        },
    ),
    "TargetSlowerThanPeers": Case(
        [
            Host(release=NEW, baseline_release=NEW, booted=0, baseline=8e6, state="learning"),
            *hosts(5, "old"),
        ],
        60,
        HARDWARE | {"release": NEW},
        {
            "summary": "data on db takes 0.02 of its peers' speed for normal",
            "description": "buffered_fsync_4 runs at 400MB/s on peers under 4.8.0, and at 8MB/s here.",
            "suspect": "kernel 4.13.0, or the image that it came in",
        },
        step=10,
    ),
    "KernelSlightlySlower": Case(
        hosts(20, release=NEW, ratio=0.85),
        120,
        {"release": NEW},
        {
            "summary": "The median host on kernel 4.13.0 is at 0.85 of its baseline",
            "description": "Median by workload: buffered_fsync_4 0.85. direct_read_1 1.00.",
            "suspect": "kernel 4.13.0",
        },
        step=20,
    ),
    "HoldRollout": Case(
        [Host().at(10, release=NEW, booted=9, state="unknown", rule="awaiting_runs", since=10)],
        10,
        HOST | {"release": NEW},
        {
            "summary": "Hold the rollout of kernel 4.13.0 for db",
            "description": "Since its upgrade: data: unjudged.",
        },
        "none",
    ),
    "StillLearning": Case(
        [Host(state="learning").at(600, up=0).at(620, up=1, release=NEW)],
        1440,
        TARGET,
        {
            "summary": "data on db has had no baseline for a day",
            "description": "A collapse would go unnoticed in: buffered_fsync_4.",
        },
        step=20,
    ),
    "Finding": Case(
        [Host(finding=("option_ignored", "nobarrier"))],
        30,
        TARGET | {"release": OLD, "kind": "option_ignored", "subject": "nobarrier"},
        {
            "summary": "data on db: option_ignored (nobarrier)",
            "description": "A mount option was asked for and is not in effect.",
            "runbook_url": "docs/runbook.md#option_ignored",
        },
    ),
    "Stalled": Case(
        [Host(stall_seconds=30).at(5, stall_seconds=330)],
        5,
        TARGET,
        {"summary": "I/O to data on db has hung for 5m 30s"},
        "critical",
    ),
    "FilesystemInTrouble": Case(
        [Host(target=None, filesystems={"/": {}, "/mnt/a": {"volume": "pvc-1", "stall_seconds": 90}})],
        1,
        HOST | {"mountpoint": "/mnt/a", "volume": "pvc-1", "kind": "stalled"},
        {"summary": "/mnt/a (volume pvc-1) on db has hung for 1m 30s"},
        "critical",
        step=1,
    ),
    "IOErrors": Case(
        [Host(io_errors=7).at(10, io_errors=8)],
        10,
        TARGET,
        {"summary": "data on db returns I/O errors"},
        "critical",
    ),
    "StalledBriefly": Case(
        [Host(last_run=("stalled", "deadline"), stall_seconds=30).at(5, last_run=("measured", "ok"))],
        5,
        TARGET,
        {"summary": "I/O to data on db hung, and came back"},
    ),
    "SyncsCollapsed": Case(
        [
            Host(
                heartbeat=("collapsed", "severe_tail"),
                slow_syncs=(50.3, 0.3004),
                baseline_p99=0.002,
                lost_time={"flush": 0.85, "above_the_disk": 0.14, "reads_and_writes": 0.01, "cpu_wait": 0},
            )
        ],
        15,
        HARDWARE,
        {
            "summary": "data on db: 1 sync in 50 takes 300 ms",
            "description": "Commits to this filesystem wait as the heartbeat's do. The baseline's p99 is "
            "2ms. Where the time went: flush 85%, above the disk 14%.",
            "suspect": NOTHING_CHANGED,
        },
        "critical",
    ),
    "SyncsSlow": Case(
        [
            Host(
                heartbeat=("degraded", "slow_median"),
                slow_syncs=(1.1, 0.0042),
                ceiling=0.01,
                suspect=BARRIERS,
            )
        ],
        30,
        HARDWARE,
        {
            "summary": "data on db: most syncs take 4.2 ms",
            "description": "Commits to this filesystem wait as the heartbeat's do. The ceiling is 10ms.",
            "suspect": "barriers: off -> on",
        },
    ),
    "SyncStalled": Case(
        [Host(stalls=0).at(10, stalls=1)],
        15,
        TARGET,
        {"summary": "A sync to data on db waited for over a second"},
    ),
    "HeartbeatUnknown": Case(
        [Host(heartbeat=("unknown", "stale")).at(30, heartbeat=("unknown", "child_crashed"))],
        60,
        TARGET,
        {
            "summary": "The heartbeat of data on db has had no verdict for an hour",
            "description": "Slow syncs may go unnoticed, though the workloads are measured. "
            "The reason is child_crashed.",
        },
    ),
    "ApplicationThrottled": Case(
        [Host(finding=("application_throttled", CGROUP), application_up=1, limit_use=0.98, pressure=0.8)],
        10,
        TARGET | {"kind": "application_throttled", "subject": CGROUP},
        {
            "summary": f"{CGROUP} on db is held at its I/O limit on data",
            "description": "The probe does not share the limit, so its workloads do not show it. "
            "/system.slice uses 98% of its wiops on sda. The application waits for I/O 80% of the time.",
        },
    ),
    "CgroupUnreadable": Case(
        [Host(application_up=0)],
        60,
        TARGET | {"cgroup": CGROUP},
        {"summary": f"diskprobe on db cannot read {CGROUP}, the cgroup of data"},
    ),
    "AboveLinkSpeed": Case(
        [Host(baseline=884e6, finding=("above_link_speed", "sda"))],
        10,
        TARGET | {"kind": "above_link_speed", "subject": "sda"},
        {
            "summary": "data on db is faster than its link can carry",
            "description": "In buffered_fsync_4 the application moved 884MB/s and the disks 362.4MB/s. "
            "The link carries 600MB/s. A cache on the host is answering for the disk.",
        },
    ),
    "LinkDegraded": Case(
        [Host(finding=("link_degraded", "sda"))],
        30,
        TARGET | {"kind": "link_degraded", "subject": "sda"},
        {
            "summary": "The link to sda on db runs below its maximum speed",
            "description": "The sas link carries 600MB/s and could carry 1.2GB/s. "
            "Check the adapter, slot and cable.",
        },
    ),
    "NoResults": Case(
        [
            Host(
                state="unknown",
                rule="permission_denied",
                ratio=None,
                last_run=("failed", "permission_denied"),
            )
        ],
        60,
        TARGET,
        {
            "summary": "data on db is not being measured",
            "description": "Results are stale or missing. buffered_fsync_4: failed (permission_denied).",
        },
    ),
    "LeftPaused": Case(
        [Host(paused=1, state="learning", ratio=None)],
        1440,
        TARGET,
        {"summary": "data on db has been paused for a day"},
        step=20,
    ),
    "BudgetSpent": Case(
        [Host(budget_limited=1, state="unknown", rule="stale")],
        60,
        TARGET,
        {
            "summary": "The write budget is slowing the probes of data on db",
            "description": "Write workloads run less often than the interval, so a collapse takes longer to "
            "show. Spent in the last day: 3GiB of 4GiB.",
        },
    ),
    "Down": Case([Host(up=0)], 30, HOST, {"summary": "diskprobe on db cannot be scraped"}),
    "Absent": Case([], 30, {"job": "diskprobe"}, {}),
    "ReloadFailed": Case(
        [Host(config_last_reload_successful=0)],
        10,
        HOST,
        {"summary": "diskprobe on db refused its new config"},
    ),
    "StateNotSaved": Case(
        [Host(state_ok=0)], 30, HOST, {"summary": "diskprobe on db cannot use its state folder"}
    ),
    "StateSetAside": Case(
        [Host(state_set_aside_files=1)],
        30,
        HOST,
        {"summary": "diskprobe on db set aside state that it could not read"},
    ),
}


def expected(name):
    """The full name, labels and annotations of a case's alert."""
    case, alert = CASES[name], f"Diskprobe{name}"
    fixed_words = {key: text for key, text in ALERTS[alert]["annotations"].items() if "{{" not in text}
    link = {"runbook_url": f"docs/runbook.md#{alert.lower()}"}
    return alert, case.labels | {"severity": case.severity}, fixed_words | link | case.words


def beside_the_backup(name, clause=BY_THE_BACKUP):
    """A case's alert when its host has a neighbour."""
    alert, labels, words = expected(name)
    words |= {"summary": f"{words['summary']}; {clause}", "runbook_url": BUSY_DISK}
    if words.get("suspect") == NOTHING_CHANGED:
        words["suspect"] = "no setting changed on the host, so look at the neighbour first"
    return alert, labels, words
