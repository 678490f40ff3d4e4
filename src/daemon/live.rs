//! What the daemon knows of one target since it started, and the status that follows from it.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use crate::config::Target;
use crate::host::kernel::Kernel;
use crate::host::text;
use crate::metrics::view::{Budget, TargetStatus, Totals, WorkloadStatus};
use crate::probe::budget::BootClock;
use crate::probe::placement::Placement;
use crate::probe::run::{Outcome, Reason, Run};
use crate::probe::workload::Workload;
use crate::store::TargetState;
use crate::store::history::Chart;
use crate::units;
use crate::verdict::detector::State;
use crate::verdict::findings::{self, Finding};
use crate::verdict::suspects::Symptom;

/// A number older than this many intervals is withdrawn.
const INTERVALS_FRESH: u32 = 3;
const EVENTS_SHOWN: usize = 50;

pub struct Live {
    pub config: Target,
    /// No longer in the config; its watcher has yet to notice.
    pub removed: bool,
    pub wake: Rc<Notify>,
    pub round_requested: bool,
    pub placement: Placement,
    pub workloads: BTreeMap<String, LiveWorkload>,
    pub stalled_since: Option<Instant>,
    pub written_bytes: u64,
    pub failures: BTreeMap<Reason, u64>,
    pub findings: Vec<Finding>,
}

#[derive(Default)]
pub struct LiveWorkload {
    pub latest: Option<Run>,
    /// The latest run that was not merely put off, while the settings are the same.
    pub telling: Option<Run>,
    pub number: Option<(Instant, Run)>,
    pub last_success: Option<(Instant, f64)>,
    pub totals: Totals,
    pub chart: Chart,
}

impl LiveWorkload {
    pub fn record(&mut self, run: &mut Run) {
        *self.totals.runs.entry(run.outcome).or_default() += 1;
        for (op, latency) in
            run.timing.iter_mut().filter(|_| run.outcome.has_number()).flat_map(|timing| timing.latencies())
        {
            let total = self.totals.latency.entry(op).or_default();
            total.count += latency.count;
            total.total_seconds += latency.total_seconds;
            total.buckets.resize(latency.buckets.len(), 0);
            total.buckets.iter_mut().zip(&latency.buckets).for_each(|(total, count)| *total += count);
        }
        run.drop_buckets();
        self.chart.add(run);
        if run.outcome.has_number() {
            self.number = Some((Instant::now(), run.clone()));
            self.last_success = run.time.map(|time| (Instant::now(), time));
        } else if !run.reason.keeps_last_number() {
            self.number = None;
        }
        if !run.reason.keeps_last_number() || run.reason == Reason::LowSpace {
            self.telling = Some(run.clone());
        }
        self.latest = Some(run.clone());
    }
}

impl Live {
    pub fn new(config: Target) -> Self {
        Self {
            config,
            removed: false,
            wake: Rc::default(),
            round_requested: true,
            placement: Placement::default(),
            workloads: BTreeMap::new(),
            stalled_since: None,
            written_bytes: 0,
            failures: BTreeMap::new(),
            findings: Vec::new(),
        }
    }

    pub fn request_round(&mut self) {
        self.round_requested = true;
        self.wake.notify_one();
    }

    pub fn workloads(&self) -> Vec<Workload> {
        self.config.workloads_for(self.placement.location.block_device.is_some())
    }

    /// Those whose verdict is in doubt and whose runs are getting through.
    pub fn doubtful(&self, state: &TargetState) -> Vec<Workload> {
        let latest = |workload: &Workload| self.workloads.get(&workload.name)?.latest.as_ref();
        let mut workloads = self.workloads();
        workloads.retain(|workload| {
            state.memory.track(workload).is_some_and(|track| track.wants_confirming_run())
                && latest(workload).is_none_or(|run| run.outcome.has_number())
        });
        workloads
    }

    pub fn refresh_findings(&mut self, state: &TargetState) {
        let runs: Vec<_> = self.workloads.values().filter_map(|workload| workload.telling.as_ref()).collect();
        let found = findings::find(&self.config.name, &self.placement, &runs, &state.memory.changes());
        let is_new = |finding: &&Finding| {
            !self.findings.iter().any(|old| (old.kind, &old.subject) == (finding.kind, &finding.subject))
        };
        for finding in found.iter().filter(is_new) {
            tracing::warn!(target = finding.target, kind = %finding.kind, "{}", text::printable(&finding.message));
        }
        self.findings = found;
    }

    pub fn status(&self, state: &TargetState, kernel: &Kernel, interval: Duration, with_charts: bool) -> TargetStatus {
        let (definitions, memory) = (self.workloads(), &state.memory);
        let workloads: Vec<_> =
            definitions.iter().map(|workload| self.workload_status(workload, state, interval, with_charts)).collect();
        // A workload that cannot run here must not keep the others' verdict at "learning".
        let running = || {
            definitions
                .iter()
                .zip(&workloads)
                .filter(|(_, status)| !status.is_failing() || status.state != State::Learning)
        };
        let is_judged =
            |workload| memory.track(workload).is_some_and(|track| track.state != State::Learning && !track.judging);
        let movements = memory.movements(&definitions);
        let symptom = Symptom::of(&movements);
        let verdict = running().map(|(_, status)| status.state).max().unwrap_or_default();
        let changes = memory.changes();
        let now = BootClock::now(kernel.boot_id.as_deref());
        let ledger = state.ledger.clone().advanced(&now);
        let mut status = TargetStatus {
            name: self.config.name.clone(),
            path: text::from_path(&self.config.path),
            verdict,
            summary: String::new(),
            judged: memory.has_seen_boot(kernel.boot_id.as_ref())
                && verdict != State::Learning
                && running().all(|(workload, status)| status.outcome.is_some() && is_judged(workload)),
            storage: self.placement.storage.clone(),
            pause: state.active_pause(units::unix_now(), &now),
            stall_seconds: self.stalled_since.map_or(0.0, |since| since.elapsed().as_millis() as f64 / 1e3),
            budget: Budget {
                bytes: self.config.write_budget,
                spent_bytes: ledger.spent(),
                limited: workloads.iter().any(|status| status.reason == Some(Reason::Budget))
                    || !ledger.keeps_pace(self.config.bytes_per_round(), self.config.write_budget, interval),
            },
            written_bytes: self.written_bytes,
            baseline_kernel: memory.learnt_under.get("kernel").filter(|_| !movements.is_empty()).map(str::to_owned),
            suspects: if verdict.has_moved() {
                symptom.rank(changes.clone(), &memory.cleared_changes(), &self.placement.storage)
            } else {
                Vec::new()
            },
            changes,
            findings: self.findings.clone(),
            events: memory.events.iter().skip(memory.events.len().saturating_sub(EVENTS_SHOWN)).cloned().collect(),
            failures: self.failures.clone(),
            workloads,
        };
        status.summary = summary(&status, symptom.headline());
        status
    }

    fn workload_status(
        &self,
        workload: &Workload,
        state: &TargetState,
        interval: Duration,
        with_charts: bool,
    ) -> WorkloadStatus {
        let never_run = LiveWorkload::default();
        let live = self.workloads.get(&workload.name).unwrap_or(&never_run);
        let track = state.memory.track(workload);
        let baseline = track.and_then(|track| track.baseline.as_ref());
        let fresh = |at: &Instant| at.elapsed() <= interval * INTERVALS_FRESH && self.stalled_since.is_none();
        let current = live.number.as_ref().filter(|(at, _)| fresh(at)).map(|(_, run)| run);
        WorkloadStatus {
            workload: workload.name.clone(),
            description: workload.describe(),
            state: track.map(|track| track.state).unwrap_or_default(),
            bytes_per_second: current.and_then(|run| run.bytes_per_second),
            baseline_bytes_per_second: baseline.map(|baseline| baseline.typical.bytes_per_second),
            baseline_frozen: baseline.is_some_and(|baseline| baseline.is_frozen()),
            ratio: current.and(track).and_then(|track| track.ratio()),
            flushes_per_sync: current.and_then(|run| run.flushes_per_sync),
            outcome: live.latest.as_ref().map(|run| run.outcome),
            reason: live.latest.as_ref().map(|run| run.reason),
            message: live.latest.as_ref().and_then(|run| run.message.clone()),
            last_success: live.last_success.map(|(_, time)| time),
            current: current.cloned(),
            totals: live.totals.clone(),
            chart: if with_charts { live.chart.clone() } else { Chart::default() },
        }
    }
}

fn summary(status: &TargetStatus, headline: Option<String>) -> String {
    let trouble =
        status.workloads.iter().filter(|workload| workload.is_failing()).max_by_key(|workload| workload.outcome);
    let parts = [
        status.pause.map(|pause| {
            pause
                .until
                .map_or("paused until resumed".into(), |until| format!("paused until {}", units::timestamp(until)))
        }),
        trouble.map(|workload| match workload.outcome {
            Some(Outcome::Stalled) if status.stall_seconds > 0.0 => {
                format!("stalled: the storage has not answered for {:.0} s", status.stall_seconds)
            }
            _ => format!("not measuring {}: {}", workload.workload, workload.message.as_deref().unwrap_or_default()),
        }),
        match status.verdict {
            State::Learning | State::Healthy if trouble.is_some() => None,
            State::Learning => Some("learning what is normal; there is no verdict yet".into()),
            State::Healthy if status.judged => Some("no workload has moved from its baseline".into()),
            State::Healthy => None,
            _ => headline.or(Some("a workload is below its floor".into())),
        },
        (status.verdict.has_moved() && status.changes.is_empty())
            .then(|| "no setting changed since the baseline was learnt".into()),
        (status.verdict != State::Learning && !status.judged)
            .then(|| "this verdict is from before the last start, boot or change".into()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}
