"""Ten times the mounts, disks and targets."""

import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from benches.peers.figures import interleaved, ratios, row, spread
from lab.disks import filesystem
from lab.large_host import large_host, wait_for_first_rounds

SMALL, LARGE = (3000, 200, 5), (30_000, 2000, 50)
COSTS = ["CPU to start and probe, s", "CPU for a scrape, s", "peak memory, MiB"]


def costs(parent: Path, mounts: int, disks: int, targets: int) -> list[float]:
    with (
        tempfile.TemporaryDirectory(dir=parent) as folder,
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


def ten_times(folder: Path, repeats: int) -> None:
    sizes = {"small": partial(costs, folder, *SMALL), "large": partial(costs, folder, *LARGE)}
    results = interleaved(sizes, min(repeats, 3))
    for index, name in enumerate(COSTS):
        small, large = ([each[index] for each in results[size]] for size in sizes)
        growth = ratios(large, small)
        figure = f"{spread(growth, '.1f')}, {statistics.median(small):.3g} to {statistics.median(large):.3g}"
        row(f"ten times the size: {name}", figure, statistics.median(growth) <= 10)
