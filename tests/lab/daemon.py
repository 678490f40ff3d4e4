"""The real daemon on a loopback port."""

import json
import signal
import subprocess
import urllib.request
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from prometheus_client.parser import text_string_to_metric_families

from lab.shell import BINARY, diskprobe, free_port, wait_for

# The defaults of the first release.
READS = ["direct_read_1", "direct_read_4"]
WRITES = ["direct_write_1", "direct_write_4", "buffered_fsync_4", "sequential_write_1"]
ADDED_READS = ["direct_read_32", "large_read_1"]
DEFAULTS = [*READS, *WRITES, *ADDED_READS, "metadata_1"]


class Metrics:
    def __init__(self, text: str) -> None:
        self.samples = [each for family in text_string_to_metric_families(text) for each in family.samples]

    def series(self, name: str, /, **labels: str) -> list[Any]:
        return [each for each in self.samples if each.name == name and labels.items() <= each.labels.items()]

    def value(self, name: str, /, **labels: str) -> float | None:
        """The sum of the matching series, or None if there is none."""
        found = self.series(name, **labels)
        return sum(each.value for each in found) if found else None

    def verdicts(self, **labels: str) -> dict[str, str]:
        found = self.series("diskprobe_verdict", **labels)
        return {each.labels["workload"]: each.labels["state"] for each in found if each.value}

    def findings(self, **labels: str) -> set[str]:
        return {each.labels["kind"] for each in self.series("diskprobe_finding", **labels)}


class Daemon:
    """Use in a `with`. It may be stopped and started again, on the same port and state."""

    def __init__(
        self,
        folder: Path,
        *arguments: object,
        config: dict[str, Any] | None = None,
        state: Path | None = None,
        wrapper: Sequence[object] = (),
    ) -> None:
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.state = state or folder / "state"
        self.log = folder / f"daemon-{self.port}.log"
        self.config = folder / f"config-{self.port}.yaml"
        self.command = [*wrapper, BINARY, "run", *arguments]
        self.command += ["--web.listen-address", self.address, "--state-dir", self.state]
        if config is not None:
            self.configure(config)
            self.command += ["--config", self.config]

    def configure(self, config: dict[str, Any]) -> None:
        self.config.write_text(json.dumps(config, default=str))

    def spawn(self) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen([str(word) for word in self.command], stdout=log, stderr=log)

    def start(self) -> None:
        self.spawn()
        wait_for(lambda: self.get("/-/ready"), "the daemon to be ready", 30)

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        self.process.send_signal(how)
        return self.process.wait(5)

    def __enter__(self) -> "Daemon":
        try:
            self.start()
        except BaseException:
            self.__exit__(AssertionError)
            raise
        return self

    def __exit__(self, error: object, *_: object) -> None:
        try:
            self.stop()
        finally:
            self.process.kill()
            if error:
                print(self.log.read_text()[-6000:])

    def get(self, route: str) -> str:
        # As long as Prometheus waits by default.
        with urllib.request.urlopen(f"http://{self.address}{route}", timeout=10) as response:
            return str(response.read().decode())

    def metrics(self) -> Metrics:
        return Metrics(self.get("/metrics"))

    def status(self) -> Any:
        return json.loads(self.get("/api/v1/status"))

    def filesystem(self, mountpoint: Path) -> Any:
        [found] = [each for each in self.status()["filesystems"] if each["mountpoint"] == str(mountpoint)]
        return found

    def kernel_status(self, field: str) -> int:
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split(f"{field}:")[1].split()[0])

    def peak_memory(self) -> int:
        return self.kernel_status("VmHWM") << 10

    def control(self, *arguments: object) -> subprocess.CompletedProcess[str]:
        return diskprobe(*arguments, "--state-dir", self.state)

    def wait_for_run(self, outcome: str, timeout: float = 60, **labels: str) -> None:
        """Waits until the latest run of some matching workload ended this way."""
        what = f"a run that is {outcome} {labels}"
        wait_for(
            lambda: self.metrics().series("diskprobe_last_run_info", outcome=outcome, **labels), what, timeout
        )

    def wait_for_verdict(self, state: str, workloads: Sequence[str], timeout: float = 90) -> None:
        def reached() -> bool:
            verdicts = self.metrics().verdicts()
            return all(verdicts.get(workload) == state for workload in workloads)

        wait_for(reached, f"{workloads} to be {state}", timeout)
