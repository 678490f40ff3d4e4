"""Small plans, and what a matrix could leave behind."""

import json
from pathlib import Path

from lab.shell import sh

QUICK = {
    "filesystems": [{"type": "ext4"}],
    "workloads": ["direct_write_1"],
    "repeats": 1,
    "duration": "20ms",
    "file_size": "2MiB",
    "image_size": "32MiB",
}
WORK = "diskprobe-matrix.work"


def write_plan(folder, name="plan.yaml", **changes):
    path = folder / name
    path.write_text(json.dumps(QUICK | changes, indent=1))
    return path


def cell(report, setup, workload="direct_write_1"):
    (found,) = (each for each in report["cells"] if (each["setup"], each["workload"]) == (setup, workload))
    return found


def mounts_under(folder):
    points = (line.split()[4] for line in Path("/proc/self/mountinfo").read_text().splitlines())
    return [point for point in points if point.startswith(f"{folder}/")]


def loops_under(folder):
    listed = json.loads(sh("losetup", "--json", "--list").stdout or '{"loopdevices": []}')["loopdevices"]
    return [Path(each["name"]) for each in listed if (each["back-file"] or "").startswith(f"{folder}/{WORK}")]


def write_cache(device):
    return Path("/sys/block", device.name, "queue/write_cache").read_text().strip()


def assert_restored(folder):
    assert (mounts_under(folder), loops_under(folder)) == ([], [])
    assert {path.name for path in folder.glob(f"{WORK}/*")} <= {"steps.jsonl"}
