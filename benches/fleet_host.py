"""One simulated host: noisy runs, a rough copy of the detector, and the series that the rules read."""

import random
import statistics
from collections import deque
from dataclasses import dataclass

OLD_KERNEL = "6.1.0-28"
INTERVAL_SECONDS = 300
REBOOT_SECONDS = 180
WINDOW = 11
LEARNING_RUNS = 12
# From the mildest, each with a rule that gives it.
RULES = {
    "healthy": "within_baseline",
    "learning": "no_baseline",
    "unknown": "awaiting_runs",
    "faster": "gain",
    "degraded": "average_loss",
    "collapsed": "lasting_drop",
}
SLOW = ("degraded", "collapsed")
MODELS = {"NVMe A": 1.0, "NVMe B": 1.4, "SATA C": 0.4, "SAS D": 0.6}
BYTES_PER_SECOND = {
    "direct_read_1": 151e6,
    "direct_read_4": 450e6,
    "direct_write_1": 536e6,
    "direct_write_4": 568e6,
    "buffered_fsync_4": 482e6,
    "sequential_write_1": 756e6,
    "direct_read_32": 1200e6,
    "large_read_1": 1500e6,
    "metadata_1": 3e6,
}


@dataclass(frozen=True)
class Upgrade:
    release: str
    reboot_at: float
    write_factor: float
    loses_state: bool


class Workload:
    def __init__(self, speed: float, rng: random.Random) -> None:
        self.speed = speed
        self.rng = rng
        # A median absolute deviation of 10 to 30%, as on a shared virtual machine.
        self.noise = rng.uniform(0.15, 0.45)
        self.learn([self.sample() for _ in range(48)])
        self.recent = deque((self.sample() for _ in range(WINDOW)), maxlen=LEARNING_RUNS)
        self.state = "healthy"

    def learn(self, runs: list[float]) -> None:
        self.baseline: float | None = statistics.median(runs)
        self.upper_quartile = statistics.quantiles(runs)[2]

    def sample(self) -> float:
        outlier = 0.3 if self.rng.random() < 0.03 else 1
        return self.speed * self.rng.lognormvariate(0, self.noise) * outlier

    def ratio(self) -> float | None:
        if self.baseline is None or not self.recent:
            return None
        return statistics.median(list(self.recent)[-WINDOW:]) / self.baseline

    def run(self) -> None:
        self.recent.append(self.sample())
        if self.baseline is None and len(self.recent) == LEARNING_RUNS:
            self.learn(list(self.recent))
        if self.baseline is None:
            return
        # The confirming runs that follow a boot.
        while len(self.recent) < WINDOW:
            self.recent.append(self.sample())
        runs = sorted(list(self.recent)[-WINDOW:])
        median, best = runs[WINDOW // 2] / self.baseline, runs[-1]
        begins = {
            "collapsed": median < 0.65 and best < 0.75 * self.upper_quartile,
            "degraded": median < 0.8 and best < 0.9 * self.baseline,
        }
        lasts = {"collapsed": median < 0.75, "degraded": median < 0.9}
        holds = (state for state in begins if begins[state] or (lasts[state] and self.state == state))
        self.state = next(holds, "healthy")


class Host:
    def __init__(self, number: int, now: float, upgrade: Upgrade | None) -> None:
        rng = random.Random(number)
        self.model = rng.choice(list(MODELS))
        hardware = MODELS[self.model] * rng.lognormvariate(0, 0.1)
        self.workloads = {name: Workload(speed * hardware, rng) for name, speed in BYTES_PER_SECOND.items()}
        self.heartbeat = 'state="healthy",rule="within_baseline"'
        self.upgrade = upgrade
        self.release = self.baseline_release = OLD_KERNEL
        self.booted_at = now - rng.uniform(1, 90) * 86400
        self.last_run_at = now - rng.uniform(0, INTERVAL_SECONDS)

    def scrape(self, now: float) -> str | None:
        """None while the host reboots."""
        if self.upgrade and now >= self.upgrade.reboot_at:
            if now < self.upgrade.reboot_at + REBOOT_SECONDS:
                return None
            self.boot(self.upgrade, now)
        if now >= self.last_run_at + INTERVAL_SECONDS:
            self.last_run_at += INTERVAL_SECONDS
            for workload in self.workloads.values():
                workload.run()
        return "".join(f"diskprobe_{line}\n" for line in self.series())

    def boot(self, upgrade: Upgrade, now: float) -> None:
        self.upgrade = None
        self.release = upgrade.release
        self.booted_at = now
        # A round follows a start at once.
        self.last_run_at = now - INTERVAL_SECONDS
        # The worst case for the rules: every host that a kernel slows would also page for its heartbeat.
        if upgrade.write_factor < 1 and not upgrade.loses_state:
            self.heartbeat = 'state="collapsed",rule="severe_median"'
        for name, workload in self.workloads.items():
            workload.recent.clear()
            if "read" not in name:
                workload.speed *= upgrade.write_factor
            if upgrade.loses_state:
                self.baseline_release = upgrade.release
                workload.baseline, workload.state = None, "learning"

    def series(self) -> list[str]:
        target = 'target="data"'
        lines = [
            f'kernel_info{{release="{self.release}",pti="on"}} 1',
            'build_info{version="1.0.0"} 1',
            f"boot_time_seconds {self.booted_at}",
            f"interval_seconds {INTERVAL_SECONDS}",
            "config_last_reload_successful 1",
            "state_ok 1",
            "state_set_aside_files 0",
            f'target_info{{{target},path="/data/probe",model="{self.model}",firmware="1.0"}} 1',
            f'baseline_info{{{target},release="{self.baseline_release}"}} 1',
            f'run_failures_total{{{target},reason="io_error"}} 0',
            f"heartbeat_verdict_info{{{target},{self.heartbeat}}} 1",
            *(
                f"{name}{{{target}}} 0"
                for name in ("stall_seconds", "stalls_total", "paused", "budget_limited")
            ),
        ]
        worst = max((workload.state for workload in self.workloads.values()), key=list(RULES).index)
        lines.append(f'verdict_since_timestamp_seconds{{{target},rule="{RULES[worst]}"}} {self.booted_at}')
        if self.release != self.baseline_release:
            lines.append(f'upgraded_info{{{target},release="{self.release}"}} 1')
        if worst in SLOW and self.release != self.baseline_release:
            change = f'setting="kernel",before="{OLD_KERNEL}",after="{self.release}"'
            lines.append(f'suspect_info{{{target},rank="1",{change}}} 1')
        for name, workload in self.workloads.items():
            labels = f'{target},workload="{name}"'
            if (state := workload.state) != "healthy":
                lines.append(f'unhealthy_info{{{labels},state="{state}",rule="{RULES[state]}"}} 1')
            lines.append(f'last_run_info{{{labels},outcome="measured",reason="ok"}} 1')
            values = {
                "throughput_bytes_per_second": workload.recent[-1] if workload.recent else None,
                "baseline_bytes_per_second": workload.baseline,
                "baseline_ratio": workload.ratio(),
                "slow_ratio": workload.ratio() if state in SLOW else None,
            }
            lines += [f"{metric}{{{labels}}} {value}" for metric, value in values.items() if value]
        return lines
