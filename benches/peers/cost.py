"""CPU, writes, and what a round takes from a neighbour."""

import json
import os
import resource
import time
import urllib.request
from pathlib import Path
from statistics import median

from benches.peers.accuracy import FILE, fill, fio_command
from benches.peers.figures import interleaved, percentile, ratios, row, spread
from benches.peers.rounds import first_round, one_round
from lab.daemon import Daemon, Metrics
from lab.disks import filesystem
from lab.shell import BINARY, sh

ROUNDS_A_DAY = 288
GIB = 2**30


def command_cpu(*command: object) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    sh(*command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def total(metrics: Metrics, *names: str) -> float:
    return sum(metrics.value(name) or 0 for name in names)


def daemon_cpu(metrics: Metrics) -> float:
    return total(metrics, "process_cpu_seconds_total", "diskprobe_child_cpu_seconds_total")


def probe_cpu(folder: Path, repeats: int) -> None:
    fill(folder / FILE)
    config = {"interval": "250ms", "targets": [{"path": folder, "workloads": ["direct_read_1"]}]}

    def daemon_round() -> float:
        """With its check of the mount, its host facts and its saved state."""
        with Daemon(folder, config=config) as daemon:
            first_round(daemon, 1)
            time.sleep(0.3)
            before = daemon.metrics()
            time.sleep(2)
            after = daemon.metrics()
        rounds = total(after, "diskprobe_runs_total") - total(before, "diskprobe_runs_total")
        return (daemon_cpu(after) - daemon_cpu(before)) / rounds

    cpu = interleaved(
        {
            "the daemon's round": daemon_round,
            "a one-off probe": lambda: command_cpu(
                BINARY, "probe", folder, "--workload", "direct_read_1", "--runs", 1
            ),
            "fio": lambda: command_cpu(
                *fio_command(folder / FILE, "--rw=randread", "--direct=1", "--number_ios=256")
            ),
        },
        repeats,
    )
    fio = cpu.pop("fio")
    for name, seconds in cpu.items():
        share = ratios(seconds, fio)
        figure = f"{spread(share, '.3f')}, {median(seconds) * 1e3:.1f} of {median(fio) * 1e3:.0f} ms"
        row(f"CPU for 256 reads / fio's: {name}", figure, median(share) <= 0.1)


def wakeups(pid: int) -> int:
    return sum(
        int((task / "schedstat").read_text().split()[2]) for task in Path(f"/proc/{pid}/task").iterdir()
    )


def idle_cpu(folder: Path, _repeats: int) -> None:
    """One whole default interval, which holds exactly one round."""
    with Daemon(folder, folder) as daemon:
        first_round(daemon)
        time.sleep(2)
        before, started, between = daemon.metrics(), time.monotonic(), []
        for scrape in range(1, 21):
            time.sleep(1)
            woken = wakeups(daemon.process.pid)
            time.sleep(started + 15 * scrape - time.monotonic())
            between.append(wakeups(daemon.process.pid) - woken)
            request = urllib.request.Request(
                f"http://{daemon.address}/metrics", headers={"Accept-Encoding": "gzip"}
            )
            urllib.request.urlopen(request).read()
        time.sleep(1)
        after = daemon.metrics()
    share = (daemon_cpu(after) - daemon_cpu(before)) / 300
    runs = total(after, "diskprobe_runs_total") - total(before, "diskprobe_runs_total")
    row("CPU at defaults, scraped every 15 s", f"{share:.3%} of a core, with {runs:.0f} runs", share < 0.0005)
    row("  wake-ups between two scrapes", spread(between, ".0f"), median(between) <= 1)


def daily_writes(folder: Path, repeats: int) -> None:
    for fstype in ("ext4", "xfs", "btrfs"):
        with (
            filesystem(folder / fstype, fstype, size_mib=1024) as made,
            Daemon(folder, made.path, "--interval", "1d", state=made.path / "state") as daemon,
        ):
            first_round(daemon)
            daemon.control("pause")
            written = []
            for _ in range(repeats + 1):
                # At the default interval, the journal is also written back between two rounds.
                sh("sync", "-f", made.path)
                sectors = int(Path("/sys/block", made.device.name, "stat").read_text().split()[6])
                written.append((total(daemon.metrics(), "diskprobe_written_bytes_total"), sectors * 512))
                one_round(daemon)
        application, device = (
            (written[-1][side] - written[0][side]) / repeats * ROUNDS_A_DAY / GIB for side in (0, 1)
        )
        figure = f"{application:.2f} GiB; the device {device:.2f} GiB, state included"
        row(f"writes a day on {fstype}", figure, application + 0.125 < 3)


def neighbour(file: int, seconds: float) -> list[tuple[float, float]]:
    """When each commit ended, and how long it took."""
    commits: list[tuple[float, float]] = []
    now = time.time()
    deadline = now + seconds
    while now < deadline:
        os.pwrite(file, bytes(8192), len(commits) % 2048 * 8192)
        os.fdatasync(file)
        before, now = now, time.time()
        commits.append((now, now - before))
    return commits


def harm(folder: Path, repeats: int) -> None:
    interval = 3
    fill(folder / FILE)
    file = os.open(folder / FILE, os.O_WRONLY)
    with Daemon(folder, folder, "--interval", f"{interval}s") as daemon:
        first_round(daemon)
        commits = neighbour(file, interval * (repeats + 2))
        runs = [json.loads(line) for line in daemon.control("history").stdout.splitlines()]
    os.close(file)
    starts = [run["time"] - 0.2 for run in runs if run["workload"] == "direct_read_1"]
    # Each window holds a whole round with its saved state; the window before it holds none.
    window, lost, during, apart = 1.2, [], [], []
    for start in (start for start in starts if commits[0][0] + window < start < commits[-1][0] - window):
        busy, quiet = (
            [took for end, took in commits if at <= end < at + window] for at in (start, start - window)
        )
        lost.append(1e3 * window * (1 - len(busy) / len(quiet)))
        during += busy
        apart += quiet
    row("time that a neighbour loses to a round, ms", spread(lost, ".0f"), median(lost) < 300)
    p99s = (percentile(each, 0.99) * 1e3 for each in (during, apart))
    row("  its p99 around the round, and apart from it", "{:.2f} ms and {:.2f} ms".format(*p99s))
    row("  its slowest commit, the same", f"{max(during) * 1e3:.1f} ms and {max(apart) * 1e3:.1f} ms")
