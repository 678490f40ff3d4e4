"""What the daemon costs at default settings, rounds and heartbeat together."""

import contextlib
import time
import urllib.request
from pathlib import Path

from benches.peers.cost import DEFAULT_INTERVAL, daemon_cpu, total
from benches.peers.figures import row
from benches.peers.rounds import first_round
from lab.daemon import Daemon
from lab.disks import Filesystem, filesystem
from lab.shell import sh, wait_for

SCRAPE_INTERVAL = 15
INTERVALS_A_DAY = 288
GIB = 2**30
SCRATCH_GIB = 0.125


def scrape(daemon: Daemon) -> None:
    request = urllib.request.Request(f"http://{daemon.address}/metrics", headers={"Accept-Encoding": "gzip"})
    urllib.request.urlopen(request).read()


def cpu(folder: Path, _repeats: int) -> None:
    """One whole interval, which holds exactly one round. It begins after the quick first ones."""
    with Daemon(folder, folder) as daemon:
        first_round(daemon)
        wait_for(lambda: not daemon.status()["targets"][0]["first_interval_seconds"], "the first rounds", 300)
        time.sleep(2)
        before, started = daemon.metrics(), time.monotonic()
        for count in range(1, DEFAULT_INTERVAL // SCRAPE_INTERVAL + 1):
            time.sleep(started + SCRAPE_INTERVAL * count - time.monotonic())
            scrape(daemon)
        after = daemon.metrics()
    share = (daemon_cpu(after) - daemon_cpu(before)) / DEFAULT_INTERVAL
    runs, beats = (
        total(after, name) - total(before, name)
        for name in ("diskprobe_runs_total", "diskprobe_heartbeat_seconds_count")
    )
    figure = f"{share:.3%} of a core, {runs:.0f} runs, {beats:.0f} beats"
    row("CPU at defaults, scraped every 15 s", figure, share < 0.001)


def proportional_bytes(pid: int) -> int:
    """Of a process and its children. One that has yet to exec is its parent again, by name too."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    found = 0
    for each in (str(pid), *children):
        with contextlib.suppress(OSError, IndexError):
            if each == str(pid) or Path(f"/proc/{each}/comm").read_text().startswith("diskprobe-"):
                found += int(Path(f"/proc/{each}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) << 10
    return found


def memory(folder: Path, repeats: int) -> None:
    with Daemon(folder, folder, "--interval", "1s") as daemon:
        readings = []
        for _ in range(repeats):
            scrape(daemon)
            until = time.monotonic() + 1
            while time.monotonic() < until:
                readings.append(proportional_bytes(daemon.process.pid) / 1e6)
                time.sleep(0.002)
        daemon.control("pause")
        time.sleep(2)
        between = proportional_bytes(daemon.process.pid) / 1e6
    figure = f"{max(readings):.1f} MB at most, {between:.1f} MB between rounds"
    row("PSS with children", figure, max(readings) < 12)


def written(daemon: Daemon, disk: Filesystem) -> tuple[float, float]:
    """By the daemon, and by the device."""
    sh("sync", "-f", disk.path)
    sectors = int(Path("/sys/block", disk.device.name, "stat").read_text().split()[6])
    return total(daemon.metrics(), "diskprobe_written_bytes_total"), sectors * 512


def daily_writes(folder: Path, _repeats: int) -> None:
    """One whole interval in real time, because a filesystem's own commits go by the clock."""
    with contextlib.ExitStack() as stack:
        probed = {}
        for fstype in ("ext4", "xfs", "btrfs"):
            disk = stack.enter_context(filesystem(folder / fstype, fstype, size_mib=1024))
            daemon = stack.enter_context(Daemon(folder, disk.path, state=disk.path / "state"))
            first_round(daemon)
            probed[fstype] = daemon, disk
        time.sleep(2)
        before = {fstype: written(*each) for fstype, each in probed.items()}
        time.sleep(DEFAULT_INTERVAL)
        for fstype, each in probed.items():
            sides = zip(before[fstype], written(*each), strict=True)
            application, device = ((now - then) * INTERVALS_A_DAY / GIB for then, now in sides)
            figure = f"{application:.2f} GiB; the device {device:.2f} GiB, state included"
            row(f"writes a day on {fstype}", figure, application + SCRATCH_GIB < 3 and device < 5)
