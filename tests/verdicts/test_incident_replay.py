"""Mark Callaghan's 2018 figures, through `compare` and `replay`."""

import json

import pytest

from lab.daemon import READS, WRITES
from lab.shell import REPO, diskprobe, report
from lab.trees import write_tree

NVME_BEFORE = ("4.8.0-36-generic", False, [151, 450, 536, 568, 482, 756])
NVME_AFTER = [
    ("4.13.0-26-generic", True, [148, 459, 217, 297, 8, 213]),
    ("4.13.0-26-generic", False, [155, 466, 238, 309, 8, 229]),
]
SATA_BEFORE = ("4.4.0-38-generic", False, [115, 271, 214, 236, 217, 324])
SATA_AFTER = [
    ("4.4.0-109-generic", True, [119, 271, 212, 233, 217, 347]),
    ("4.4.0-109-generic", False, [122, 272, 214, 236, 218, 348]),
]


def report_file(folder, name, release, pti, megabytes):
    """The real `inspect` of a host with XFS and nobarrier and no readable log, plus the published rates."""
    files = {
        "proc/1/mountinfo": "61 20 8:16 / /data rw,noatime - xfs /dev/sdb rw,nobarrier",
        "proc/sys/kernel/osrelease": release,
        "proc/cpuinfo": "flags\t: fpu pcid" + (" pti" if pti else ""),
        "etc/fstab": "/dev/sdb /data xfs noatime,nobarrier 0 2",
    }
    found = report("inspect", "--root", write_tree(folder / name, files), "/data")
    found["results"] = [
        {"target": "/data", "workload": workload, "outcome": "measured", "bytes_per_second": rate * 1e6}
        for workload, rate in zip(READS + WRITES, megabytes, strict=True)
    ]
    (folder / f"{name}.json").write_text(json.dumps(found))
    return folder / f"{name}.json"


@pytest.mark.parametrize("after", NVME_AFTER)
def test_the_nvme_host_collapses_and_nobarrier_is_first(folder, after):
    files = report_file(folder, "before", *NVME_BEFORE), report_file(folder, "after", *after)
    found = report("compare", *files, code=1)
    states = {verdict["workload"]: verdict["state"] for verdict in found["verdicts"]}
    assert states == dict.fromkeys(READS, "healthy") | dict.fromkeys(WRITES, "collapsed")
    assert [
        (each["setting"], each["before"], each["after"], each["likelihood"]) for each in found["suspects"]
    ] == [
        ("barriers", "off", "on", "likely"),
        ("kernel", NVME_BEFORE[0], after[0], "changed"),
        *([("pti", "off", "on", "unlikely")] if after[1] else []),
    ]
    assert found["suspects"][0]["evidence"].startswith("nobarrier is now ignored")
    first_line = diskprobe("compare", *files).stdout.splitlines()[0]
    assert first_line == "/data  COLLAPSED  buffered_fsync_4 482 -> 8.00 MB/s (0.02x), reads unchanged"


@pytest.mark.parametrize("after", SATA_AFTER)
def test_the_sata_host_stays_healthy(folder, after):
    found = report("compare", report_file(folder, "a", *SATA_BEFORE), report_file(folder, "b", *after))
    assert [verdict["state"] for verdict in found["verdicts"]] == ["healthy"] * 6
    assert {suspect["likelihood"] for suspect in found["suspects"]} == {"unlikely"}


def test_a_workload_that_went_unmeasured_fails_the_gate(folder):
    before = report_file(folder, "before", *SATA_BEFORE)
    after = json.loads(before.read_text())
    after["results"][0] |= {"outcome": "failed", "bytes_per_second": None}
    del after["results"][-1]
    (folder / "after.json").write_text(json.dumps(after))
    found = report("compare", before, folder / "after.json", code=1)
    assert [verdict["state"] for verdict in found["verdicts"]] == ["unknown", *["healthy"] * 4, "unknown"]
    assert "no setting changed" in diskprobe("compare", before, before).stdout
    backwards = report("compare", folder / "after.json", before, code=1)
    assert [verdict["state"] for verdict in backwards["verdicts"]] == ["unknown", *["healthy"] * 4, "unknown"]
    del after["results"]
    (folder / "inspected.json").write_text(json.dumps(after))
    assert {
        each["state"] for each in report("compare", before, folder / "inspected.json", code=1)["verdicts"]
    } == {"unknown"}


def test_the_detector_says_the_same_run_by_run(folder):
    rounds = [NVME_BEFORE[2]] * 20 + [NVME_AFTER[1][2]] * 12
    runs = [zip(READS + WRITES, rates, strict=True) for rates in rounds]
    lines = [
        json.dumps({"workload": name, "bytes_per_second": rate * 1e6}) for each in runs for name, rate in each
    ]
    (folder / "runs.jsonl").write_text("\ufeff" + "\r\n".join(lines) + "\r\n\r\n")
    events = report("replay", folder / "runs.jsonl", code=1)["events"]
    assert [(event["line"], event["state"]) for event in events[:6]] == [
        (66 + n, "healthy") for n in range(1, 7)
    ]
    assert sorted((event["workload"], event["state"]) for event in events[6:]) == sorted(
        (workload, "collapsed") for workload in WRITES
    )


def test_a_healthy_recording_only_ever_becomes_healthy():
    events = report("replay", REPO / "tests/data/healthy-runs.jsonl")["events"]
    assert [event["state"] for event in events] == ["healthy"] * 3
