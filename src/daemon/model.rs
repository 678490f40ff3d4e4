//! The daemon's state, and how each happening changes it. Nothing here waits.

use std::collections::BTreeMap;
use std::time::Duration;

use super::live::Live;
use crate::config::Config;
use crate::host::kernel::Kernel;
use crate::host::snapshot::HostFacts;
use crate::host::text;
use crate::metrics::view::Status;
use crate::probe::budget::BootClock;
use crate::probe::placement::{Home, Placement};
use crate::probe::run::{Outcome, Reason, Run};
use crate::store::history::{Charts, Recorded};
use crate::store::{State, TargetState};
use crate::units;
use crate::verdict::baseline::Sample;
use crate::verdict::settings::Settings;

/// Of runs that wait for a state folder that does not answer.
const MOST_UNSAVED_BYTES: usize = 2 << 20;

pub struct Model {
    pub config: Config,
    pub config_loaded: f64,
    pub reload_error: Option<String>,
    pub host: HostFacts,
    pub live: BTreeMap<String, Live>,
    pub stored: State,
    pub state_error: Option<String>,
    pub state_set_aside: Vec<String>,
    /// Lines for the history file.
    pub unsaved_runs: String,
}

impl Model {
    pub fn new(config: Config) -> Self {
        let mut model = Self {
            config: config.clone(),
            config_loaded: 0.0,
            reload_error: None,
            host: HostFacts::default(),
            live: BTreeMap::new(),
            stored: State::default(),
            state_error: None,
            state_set_aside: Vec::new(),
            unsaved_runs: String::new(),
        };
        model.configure(config);
        model
    }

    /// Returns the targets that need a watcher started.
    pub fn configure(&mut self, config: Config) -> Vec<String> {
        let mut added = Vec::new();
        self.live.values_mut().for_each(|live| live.removed = true);
        for target in &config.targets {
            let live = self.live.entry(target.name.clone()).or_insert_with(|| {
                added.push(target.name.clone());
                Live::new(target.clone())
            });
            live.removed = false;
            if live.config != *target {
                let same_place = live.config.path == target.path;
                let unchanged = |name: &String| {
                    target.workloads.iter().any(|new| new.name == *name && live.config.workloads.contains(new))
                };
                live.workloads.retain(|name, _| same_place && unchanged(name));
                live.config = target.clone();
                live.round_requested = true;
            }
        }
        self.live.values().for_each(|live| live.wake.notify_one());
        (self.config, self.config_loaded, self.reload_error) = (config, units::unix_now(), None);
        added
    }

    pub fn restore(&mut self, state: State, charts: Charts) {
        self.stored.targets.extend(state.targets);
        for (target, charts) in charts {
            let Some(live) = self.live.get_mut(&target) else { continue };
            for (workload, chart) in charts {
                live.workloads.entry(workload).or_default().chart = chart;
            }
        }
    }

    pub fn take_host_facts(&mut self, host: HostFacts) {
        self.stored.kernel_log = host.log.iter().filter(|line| line.option.is_some()).cloned().collect();
        self.stored.kernel_log_boot_id = host.kernel.boot_id.clone();
        let mut sources = std::mem::take(&mut self.host.sources);
        sources.0.extend(host.sources.0.clone());
        self.host = HostFacts { sources, ..host };
    }

    pub fn boot_clock(&self) -> BootClock {
        BootClock::now(self.host.kernel.boot_id.as_deref())
    }

    /// A watcher's target stays in `live` until that watcher ends.
    pub fn target(&mut self, name: &str) -> (&mut Live, &mut TargetState) {
        (self.live.get_mut(name).expect("a watched target"), self.stored.targets.entry(name.into()).or_default())
    }

    pub fn place(&mut self, name: &str, placement: Placement, kernel: Kernel) {
        let (live, state) = self.target(name);
        // Without its mount, or in memory, the target has no settings that a baseline could be about.
        if placement.refusal.is_none() && !placement.storage.is_memory() {
            if state.home.as_ref().is_none_or(|home| !home.is_settled_at(&live.config.path)) {
                state.home = Some(Home::provisional(&live.config.path, &placement));
            }
            let settings = Settings::of(&kernel, &placement.storage);
            if state.memory.observe_settings(settings, kernel.boot_id.as_ref(), units::unix_now()) {
                live.workloads.values_mut().for_each(|workload| workload.telling = None);
            }
        }
        live.placement = placement;
        live.refresh_findings(state);
        self.host.kernel = kernel;
        self.log_events(name);
    }

    pub fn record(&mut self, name: &str, mut run: Run) {
        let (thresholds, interval) = (self.config.thresholds, self.config.interval);
        let (live, state) = self.target(name);
        // A reload may have taken the workload away during its run.
        let Some(workload) = live.config.workloads.iter().find(|workload| workload.name == run.workload) else {
            return;
        };
        run.weigh_load(state.memory.track(workload).and_then(|track| track.usual_load()));
        let record = live.workloads.entry(run.workload.clone()).or_default();
        let covers = record.last_success.map_or(Duration::ZERO, |(at, _)| at.elapsed().min(2 * interval));
        log_run(name, &run, record.latest.as_ref().map(|latest| latest.reason));
        record.record(&mut run);
        if run.outcome == Outcome::Failed {
            *live.failures.entry(run.reason).or_default() += 1;
        }
        if let Some(sample) = Sample::of(&run, covers) {
            let floor = live.config.floors.get(&run.workload).map(|floor| *floor as f64);
            state.memory.observe_run(workload, sample, thresholds, floor, units::unix_now());
            state.home = Some(Home::new(&live.config.path, &live.placement.location.path, &live.placement.storage));
        }
        live.refresh_findings(state);
        self.log_events(name);
        if let Ok(line) = serde_json::to_string(&Recorded { target: name.into(), run })
            && self.unsaved_runs.len() < MOST_UNSAVED_BYTES
        {
            self.unsaved_runs.extend([&line, "\n"]);
        }
    }

    pub fn log_events(&mut self, name: &str) {
        for event in self.target(name).1.memory.unlogged.drain(..) {
            tracing::info!(target = name, event = %event.kind, "{}", text::printable(&event.message));
        }
    }

    pub fn status(&self, with_charts: bool) -> Status {
        let unknown = TargetState::default();
        let target = |name: &String| {
            let state = self.stored.targets.get(name).unwrap_or(&unknown);
            Some(self.live.get(name)?.status(state, &self.host.kernel, self.config.interval, with_charts))
        };
        Status {
            format: 1,
            version: env!("CARGO_PKG_VERSION").into(),
            time: units::unix_now(),
            kernel: self.host.kernel.clone(),
            interval_seconds: self.config.interval.as_secs_f64(),
            state_error: self.state_error.clone(),
            state_set_aside: self.state_set_aside.clone(),
            reload_error: self.reload_error.clone(),
            targets: self.config.targets.iter().filter_map(|config| target(&config.name)).collect(),
        }
    }
}

/// Logs the first result and each change between working and not, so that a lasting fault is one line.
fn log_run(target: &str, run: &Run, previous: Option<Reason>) {
    let (workload, outcome, reason) = (&run.workload, run.outcome, run.reason);
    let message =
        run.bytes_per_second.map_or_else(|| text::printable(run.message.as_deref().unwrap_or_default()), units::rate);
    let was_working = previous.is_some_and(|previous| previous.outcome().has_number() || previous == Reason::Budget);
    match outcome.has_number() {
        true if !was_working => tracing::info!(target, %workload, %outcome, "{message}"),
        false if previous != Some(reason) => tracing::warn!(target, %workload, %outcome, %reason, "{message}"),
        _ => tracing::debug!(target, %workload, %outcome, %reason, "{message}"),
    }
}
