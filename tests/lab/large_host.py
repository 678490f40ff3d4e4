"""A daemon on a host with many mounts, disks and targets. Proc and sys are made up; the targets are real."""

import os
from pathlib import Path

from lab.daemon import Daemon
from lab.disks import Filesystem
from lab.shell import wait_for
from lab.trees import write_tree

DISK_FILES = {
    "size": "1000",
    "queue/write_cache": "write back",
    "queue/scheduler": "[none]",
    "device/model": "Model",
}


def large_host(folder: Path, data: Filesystem, mounts: int, disks: int, targets: int) -> Daemon:
    """Its only rounds within a day are the first of each target."""
    number = os.stat(data.path).st_dev
    device = f"{os.major(number)}:{os.minor(number)}"
    table = ["1 0 8:1 / / rw - ext4 /dev/root rw", f"2 1 {device} / {data.path} rw - ext4 {data.device} rw"]
    table += [
        f"{n + 3} 1 0:{n + 1000} / /run/pods/{n:032x}/volume rw,nosuid shared:{n} - tmpfs tmpfs rw,size=64k"
        for n in range(mounts)
    ]
    names = [f"nvme{n}n1" for n in range(disks)]
    files: dict[str, str | bytes] = {
        "proc/1/mountinfo": "\n".join(table),
        "proc/diskstats": "\n".join(f"259 {n} {name}" + " 7" * 17 for n, name in enumerate(names)),
    }
    files |= {f"sys/block/{name}/{file}": text for name in names for file, text in DISK_FILES.items()}
    root = write_tree(folder / "host", files)
    paths = [data.path / f"target-{n}" for n in range(targets)]
    for path in paths:
        path.mkdir()
    config = {
        "interval": "24h",
        "file_size": "1MiB",
        "targets": [{"path": each, "workloads": ["direct_read_1"]} for each in paths],
    }
    return Daemon(folder, "--path.procfs", root / "proc", "--path.sysfs", root / "sys", config=config)


def wait_for_first_rounds(daemon: Daemon) -> None:
    def done() -> bool:
        return all(target["workloads"][0]["bytes_per_second"] for target in daemon.status()["targets"])

    wait_for(done, "a number for every target", 200)
