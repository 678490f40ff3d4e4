"""A real Alertmanager on the shipped example, with its receivers pointed at a loopback webhook."""

import contextlib
import json
import threading
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import yaml

from lab.shell import REPO, background, free_port, wait_for

RULES = REPO / "alerts/diskprobe.rules.yaml"


@dataclass
class Alertmanager:
    address: str
    notifications: list[dict[str, Any]] = field(default_factory=list)

    def received(self, receiver: str) -> list[dict[str, Any]]:
        return [each for each in self.notifications if each["receiver"] == receiver]

    def alerts(self, post: list[dict[str, Any]] | None = None) -> Any:
        request = urllib.request.Request(
            f"http://{self.address}/api/v2/alerts",
            data=json.dumps(post).encode() if post else None,
            headers={"Content-Type": "application/json"},
        )
        with urllib.request.urlopen(request, timeout=60) as response:
            return json.loads(response.read() or "null")


@contextlib.contextmanager
def serving(handler: type[BaseHTTPRequestHandler]) -> Iterator[str]:
    class Server(HTTPServer):
        request_queue_size = 1024

    with Server(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class QuietHandler(BaseHTTPRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextlib.contextmanager
def alertmanager(folder: Path, **route_overrides: str) -> Iterator[Alertmanager]:
    manager = Alertmanager(f"127.0.0.1:{free_port()}")

    class Webhook(QuietHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            manager.notifications.append(body | {"received_at": time.time()})
            self.send_response(200)
            self.end_headers()

    with serving(Webhook) as webhook:
        config = yaml.safe_load((REPO / "alerts/alertmanager.example.yaml").read_text())
        for receiver in config["receivers"]:
            for each in receiver.get("webhook_configs", []):
                each["url"] = f"http://{webhook}/"
        for route in config["route"]["routes"]:
            route.update(route_overrides)
        file = folder / "alertmanager.yaml"
        file.write_text(json.dumps(config))
        with background(
            "prometheus-alertmanager",
            f"--config.file={file}",
            f"--storage.path={folder / 'alertmanager-data'}",
            f"--web.listen-address={manager.address}",
            "--cluster.listen-address=",
            log=folder / "alertmanager.log",
        ):
            wait_for(lambda: manager.alerts() == [], "Alertmanager to start")
            yield manager


def example_prometheus_config(manager: Alertmanager, rules: Path, targets: list[Any]) -> Any:
    config = yaml.safe_load((REPO / "alerts/prometheus.example.yaml").read_text())
    config["rule_files"] = [rules]
    config["alerting"]["alertmanagers"][0]["static_configs"] = [{"targets": [manager.address]}]
    config["scrape_configs"][0]["static_configs"] = targets
    return config
