"""A daemon with a target to make sick, and one beside it that must never notice."""

import contextlib
import json
import signal
import socket
import time
from pathlib import Path

from lab.daemon import Daemon
from lab.disks import filesystem
from lab.shell import wait_for

READ = "direct_read_1"
WRITE = "direct_write_1"
SYNCED = "buffered_fsync_4"
STALLED = "stalled/deadline"
BLOCKED = "stalled/earlier_run_stuck"
MIB = 1 << 20
NUMBER = {"ok", "cpu_busy", "disk_busy"}
FREEZE_AT_ONCE = {"learning_runs": 5, "refine_for": "0s"}
# The disk also gets the journal, which the budget does not count.
WITH_JOURNAL = 1.05
NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]


def target(name, path, **more):
    return {"name": name, "path": path, "workloads": [READ, WRITE], **more}


def quick(*targets, **more):
    return {"interval": "50ms", "file_size": "1MiB", "targets": targets, **more}


def files_under(path):
    return sorted(str(each.relative_to(path)) for each in path.rglob("*"))


def sectors_written(device):
    return int(Path("/sys/block", device.name, "stat").read_text().split()[6])


class Patient(Daemon):
    def __init__(self, folder, *arguments, wrapper=(), **options):
        # Its children inherit the mark, and keep it when they are orphaned.
        self.mark = f"DISKPROBE_TEST={folder}"
        super().__init__(folder, *arguments, wrapper=["env", self.mark, *wrapper], **options)

    def children(self, name="diskprobe-io"):
        """The live children of every daemon that has run in this folder."""
        found = set()
        for thread in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (thread / "comm").read_text() == f"{name}\n":
                    found |= {int(thread.name) for each in thread.glob("task/*") if self._is_marked(each)}
        return found

    def _is_marked(self, thread):
        with contextlib.suppress(OSError):
            return self.mark.encode() in (thread / "environ").read_bytes().split(b"\0")

    def stuck_children(self):
        before = self.children()
        time.sleep(1.5)
        return before & self.children()

    def runs(self, name):
        metrics = self.metrics()
        outcomes = ("measured", "contended")
        return sum(metrics.value("diskprobe_runs_total", target=name, outcome=each) for each in outcomes)

    def goes_on_probing(self, name="well", runs=2):
        before = self.runs(name)
        wait_for(lambda: self.runs(name) >= before + runs, f"more runs on {name}")

    def shows(self, read, write, findings=(), name="sick", timeout=40):
        """Waits for these "outcome/reason" endings and findings; a number is there only for "number"."""
        seen = []

        def ending(metrics, workload):
            labels = {"target": name, "workload": workload}
            for run in metrics.series("diskprobe_last_run_info", **labels):
                has_number = metrics.value("diskprobe_throughput_bytes_per_second", **labels) is not None
                if run.labels["reason"] in NUMBER:
                    return "number" if has_number else "withdrawn"
                is_put_off = run.labels["reason"] in ("budget", "target_busy") and has_number
                if metrics.verdicts(**labels)[workload] in ("healthy", "learning") and not is_put_off:
                    return "a verdict without evidence"
                return "{outcome}/{reason}".format(**run.labels) + (" with a number" if has_number else "")

        def matches():
            metrics = self.metrics()
            seen[:] = ending(metrics, READ), ending(metrics, WRITE), metrics.findings(target=name)
            return seen == [read, write, set(findings)]

        try:
            wait_for(matches, "", timeout)
        except AssertionError:
            raise AssertionError(f"{name} shows {seen}, not {[read, write, set(findings)]}") from None

    def is_well(self, name="sick", findings=()):
        self.shows("number", "number", findings, name)
        assert self.stall_seconds(name) == 0

    def stall_seconds(self, name="sick"):
        return self.metrics().value("diskprobe_stall_seconds", target=name)

    def wait_for_stall(self, name="sick"):
        wait_for(lambda: self.stall_seconds(name), "a stall", 30)

    def recovers(self, name="sick"):
        wait_for(lambda: self.stall_seconds(name) == 0, "the stall to end")
        self.is_well(name)

    def stops_and_frees_its_port(self):
        # `stop` allows 5 seconds.
        assert self.stop() == 0
        socket.create_server(("127.0.0.1", self.port)).close()

    def wait_for_state(self, ok):
        wait_for(lambda: self.metrics().value("diskprobe_state_ok") == ok, f"diskprobe_state_ok {ok}")

    def try_to_save_until(self, ok):
        """`history` asks for a save, which by itself is tried again only every 5 seconds."""

        def is_reached():
            self.control("history")
            return self.metrics().value("diskprobe_state_ok") == ok

        wait_for(is_reached, f"diskprobe_state_ok {ok}")

    def first_target(self):
        return self.status()["targets"][0]

    def baselines(self):
        return {
            each["workload"]: each["baseline_bytes_per_second"] for each in self.first_target()["workloads"]
        }

    def frozen_baselines(self):
        """Waits for them to be learnt and stored."""
        wait_for(
            lambda: all(each["baseline_frozen"] for each in self.first_target()["workloads"]), "baselines"
        )
        assert self.control("history").returncode == 0
        return self.baselines()

    def history(self):
        return [json.loads(line) for line in self.control("history").stdout.splitlines()]

    def beats(self):
        return self.metrics().value("diskprobe_heartbeat_seconds_count") or 0

    def goes_on_beating(self, beats=2):
        before = self.beats()
        wait_for(lambda: self.beats() >= before + beats, "more beats")

    def reload(self, config):
        loaded = self.log.read_text().count("reloaded the config")
        self.configure(config)
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: self.log.read_text().count("reloaded the config") > loaded, "the reload")

    @contextlib.contextmanager
    def between_rounds(self):
        assert self.control("pause", "--target", "sick").returncode == 0
        self.wait_for_run("skipped", target="sick", reason="paused")
        yield
        assert self.control("resume", "--target", "sick").returncode == 0


@contextlib.contextmanager
def patient(folder, path, *arguments, sick=None, config=None, **options):
    with filesystem(folder / "well", size_mib=64) as well:
        well.path.chmod(0o777)
        targets = target("sick", path, **sick or {}), target("well", well.path)
        with Patient(folder, *arguments, config=quick(*targets, **config or {}), **options) as daemon:
            yield daemon
