"""What a live ruler is given: a real collapse, made-up hosts, and the shipped rules with waits of seconds."""

import contextlib
import json

import yaml

from deploy.alerts.alertmanager import RULES, QuietHandler, serving
from lab.daemon import DEFAULTS, Daemon
from lab.model_disk import slow_flush_filesystem
from lab.shell import wait_for


def hurried_rules(folder, source=RULES):
    rules = yaml.safe_load(source.read_text())
    for group in rules["groups"]:
        group.pop("interval", None)
        for rule in group["rules"]:
            if "for" in rule:
                rule["for"] = "2s"
    file = folder / "rules.yaml"
    file.write_text(json.dumps(rules))
    return file


def exporting(fleet):
    """Serves the first minute of every `timeline.Host`, with its own `job`, `instance` and `up`."""
    body = "".join(f"{series} {value}\n" for host in fleet for series, value in host.samples(0)).encode()

    class Exporter(QuietHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write(body)

    return serving(Exporter)


@contextlib.contextmanager
def daemon_without_barriers(folder, **config):
    """Yields the daemon and its filesystem, which collapses on `remount("barrier=1")`."""
    with slow_flush_filesystem(folder / "data", options="barrier=0") as disk:
        config = {"interval": "500ms", "write_budget": "100GiB", "file_size": "8MiB"} | config
        config["targets"] = [{"path": disk.path, "name": "data"}, *config.get("targets", [])]
        with Daemon(folder, config=config) as daemon:
            yield daemon, disk


def learn(daemon):
    def learnt():
        return len(daemon.metrics().series("diskprobe_baseline_ratio", target="data")) == len(DEFAULTS)

    wait_for(learnt, "the baselines", 90)
