"""Grows mounts, disks and targets together, and exits 1 if a cost grows faster than they do.

PYTHONPATH=tests .tools/venv/bin/python -m benches.scale
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from lab.disks import filesystem
from lab.large_host import large_host, wait_for_first_rounds

SMALL, LARGE = (6000, 400, 10), (30_000, 2000, 50)
GROWTH = 5
# A cost that went with the product of two sizes would grow 25 times.
NOISE = 1.5
COSTS = ["CPU to start and probe each target, s", "CPU for a scrape, s", "peak memory, MiB"]


def costs(mounts: int, disks: int, targets: int) -> list[float]:
    with (
        tempfile.TemporaryDirectory(prefix="diskprobe-scale-", dir="/var/tmp") as folder,
        filesystem(Path(folder, "data")) as data,
        large_host(Path(folder), data, mounts, disks, targets) as daemon,
    ):

        def own_seconds() -> float:
            threads = Path(f"/proc/{daemon.process.pid}/task").glob("*/schedstat")
            return sum(int(each.read_text().split()[0]) for each in threads) / 1e9

        # From the log, since asking the daemon would add to its work.
        while daemon.log.read_text().count("workload=direct_read_1") < targets:
            time.sleep(0.1)
        started = own_seconds()
        wait_for_first_rounds(daemon)
        children = daemon.metrics().value("diskprobe_child_cpu_seconds_total") or 0
        before = own_seconds()
        for _ in range(3):
            # Past the time for which an answer is reused.
            time.sleep(1)
            daemon.get("/metrics")
        return [started + children, (own_seconds() - before) / 3, daemon.peak_memory() / (1 << 20)]


def main() -> int:
    small, large = (
        [statistics.median(each) for each in zip(*(costs(*size) for _ in range(3)), strict=True)]
        for size in (SMALL, LARGE)
    )
    print(f"{'mounts, disks, targets':40}{SMALL!s:>20}{LARGE!s:>20}   ratio")
    for name, before, after in zip(COSTS, small, large, strict=True):
        print(f"{name:40}{before:20.3f}{after:20.3f}{after / before:8.1f}")
    return (
        0 if all(after <= GROWTH * NOISE * before for before, after in zip(small, large, strict=True)) else 1
    )


if __name__ == "__main__":
    sys.exit(main())
