"""A real Prometheus that starts with its samples on disk, because a first scrape takes it five seconds.

A sample is a series, its first value, and how much it rises in a minute.
"""

import contextlib
import time

from deploy.alerts.staged import hurried_rules
from lab.prometheus import prometheus
from lab.shell import sh, wait_for


def samples_of(fleet):
    """The first minute of every `timeline.Host`. The targets of one host share the host's own series."""
    values = {series: value for host in fleet for series, value in host.samples(0)}
    return [(series, value, 0) for series, value in values.items()]


def holding(folder, samples, **config):
    start = int(time.time()) - 120
    lines = [
        f"{series} {float(value) + rise * minute} {start + 60 * minute}\n"
        for series, value, rise in samples
        for minute in range(3)
    ]
    file = folder / "samples.txt"
    file.write_text("".join(lines) + "# EOF\n")
    sh("promtool", "tsdb", "create-blocks-from", "openmetrics", file, folder / "prometheus-data")
    return prometheus(folder, config | {"global": {"evaluation_interval": "250ms"}})


@contextlib.contextmanager
def ruling(folder, samples):
    """Yields once the rules have recorded what the dashboards read."""
    with holding(folder, samples, rule_files=[hurried_rules(folder)]) as server:
        # Groups read what others recorded, and Prometheus writes ALERTS from the third evaluation on.
        for _ in range(4):
            wait_for_every_group(server)
        yield server


def wait_for_every_group(server):
    def evaluations():
        return {(group["name"], group["lastEvaluation"]) for group in server.api("rules")["groups"]}

    earlier = evaluations()
    wait_for(lambda: evaluations().isdisjoint(earlier), "an evaluation of every group")
