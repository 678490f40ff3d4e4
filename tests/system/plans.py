"""Small plans, a matrix caught half way, and what it could leave behind."""

import contextlib
import json
from pathlib import Path

from lab.shell import BINARY, background, diskprobe, sh, wait_for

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


def long_plan(folder):
    lasting = {"repeats": 4, "duration": "300ms", "run_size": "100GiB"}
    return write_plan(folder, write_cache=["write through"], workloads=["direct_read_1"], **lasting)


@contextlib.contextmanager
def half_way(folder, *arguments):
    """A matrix that has finished a step, and has the next one mounted."""
    command = ("matrix", long_plan(folder), "--dir", folder, *arguments)
    try:
        with background(BINARY, *command, log=folder / "log") as process:
            steps = folder / WORK / "steps.jsonl"
            wait_for(steps.exists, "the first step")
            wait_for(lambda: (folder / WORK / "mount/.diskprobe/once-direct").exists(), "the next step")
            yield process, command
    finally:
        if mounts_under(folder) or loops_under(folder):
            diskprobe("matrix", write_plan(folder), "--dir", folder, "--restart")


def signatures(device):
    return sh("wipefs", "--no-act", device).stdout
