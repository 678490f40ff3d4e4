"""Scrapes beside node_exporter, and while a probe runs or hangs."""

import contextlib
import http.client
import re
import time
import urllib.request
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from benches.peers.figures import interleaved, percentile, ratios, row, spread
from benches.peers.rounds import first_round
from lab.daemon import Daemon
from lab.disks import filesystem
from lab.shell import background, free_port, sh, wait_for


def scrapes_a_second(address: str) -> float:
    text = sh("wrk", "-t1", "-c16", "-d2s", "-H", "Accept-Encoding: gzip", f"http://{address}/metrics").stdout
    assert "Non-2xx" not in text and "Socket errors" not in text, text
    return float(re.findall(r"Requests/sec: +([\d.]+)", text)[0])


def peak_megabytes(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6


def beside_node_exporter(folder: Path, repeats: int) -> None:
    address = f"127.0.0.1:{free_port()}"
    collectors = [f"--collector.{name}" for name in ("disable-defaults", "diskstats", "filesystem", "uname")]
    command = ("prometheus-node-exporter", *collectors, f"--web.listen-address={address}")
    with background(*command, log=folder / "peer.log") as peer, Daemon(folder, folder) as daemon:
        wait_for(lambda: urllib.request.urlopen(f"http://{address}/metrics"), "node_exporter")
        first_round(daemon)
        tools = {
            "ours": partial(scrapes_a_second, daemon.address),
            "peer": partial(scrapes_a_second, address),
        }
        rates = interleaved(tools, min(repeats, 5))
        ours, theirs = peak_megabytes(daemon.process.pid), peak_megabytes(peer.pid)
    times = ratios(rates["ours"], rates["peer"])
    figure = f"{spread(times, '.0f')}, {median(rates['ours']):.0f} and {median(rates['peer']):.0f}"
    row("scrapes a second / node_exporter's", figure, median(times) >= 10)
    row(
        "peak memory / node_exporter's",
        f"{ours / theirs:.2f}, {ours:.1f} and {theirs:.1f} MB",
        ours <= theirs / 2,
    )


def scrape_p99(daemon: Daemon) -> float:
    """A hundred scrapes a second leave the CPUs to the probe, as Prometheus would."""
    connection, took = http.client.HTTPConnection(daemon.address), []
    for _ in range(300):
        started = time.perf_counter()
        connection.request("GET", "/metrics", headers={"Accept-Encoding": "gzip"})
        connection.getresponse().read()
        took.append(time.perf_counter() - started)
        time.sleep(0.01)
    return percentile(took, 0.99)


def while_probing(folder: Path, repeats: int) -> None:
    with contextlib.ExitStack() as stack:
        daemons = {}
        for name, interval in (("idle", "1d"), ("runs", "10ms"), ("hangs", "1s")):
            made = stack.enter_context(filesystem(folder / name))
            config = {
                "interval": interval,
                "write_budget": "1TiB",
                "stall_after": "1s",
                "targets": [{"path": made.path}],
            }
            daemons[name] = stack.enter_context(Daemon(folder, config=config, state=folder / f"state-{name}"))
            first_round(daemons[name])
        daemons["runs"].control("pause")
        sh("fsfreeze", "-f", folder / "hangs")
        daemons["hangs"].wait_for_run("stalled")

        def back_to_back() -> float:
            daemons["runs"].control("resume")
            p99 = scrape_p99(daemons["runs"])
            daemons["runs"].control("pause")
            return p99

        tools: dict[str, Callable[[], float]] = {
            name: partial(scrape_p99, daemons[name]) for name in ("idle", "hangs")
        }
        p99 = interleaved({**tools, "runs": back_to_back}, min(repeats, 7))
    for name in ("runs", "hangs"):
        times = ratios(p99[name], p99["idle"])
        figure = f"{spread(times)}, {median(p99[name]) * 1e3:.2f} and {median(p99['idle']) * 1e3:.2f} ms"
        row(f"scrape p99 while a probe {name} / idle", figure, median(times) <= 2)
