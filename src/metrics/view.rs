//! One moment of the daemon. `/api/v1/status` is this as JSON; the page and the metrics are made from it.

use std::collections::BTreeMap;

use procfs::DiskStat;
use serde::{Deserialize, Serialize};

use crate::host::kernel::Kernel;
use crate::host::snapshot::HostFacts;
use crate::host::sources::Sources;
use crate::host::storage::Storage;
use crate::probe::run::{Latency, Outcome, Reason, Run};
use crate::store::Pause;
use crate::store::history::Chart;
use crate::verdict::detector::State;
use crate::verdict::findings::Finding;
use crate::verdict::memory::Event;
use crate::verdict::settings::Change;
use crate::verdict::suspects::Suspect;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    pub format: u32,
    pub version: String,
    pub time: f64,
    pub kernel: Kernel,
    pub interval_seconds: f64,
    pub state_error: Option<String>,
    pub state_set_aside: Vec<String>,
    pub reload_error: Option<String>,
    pub targets: Vec<TargetStatus>,
}

impl Status {
    /// What is wrong with the daemon itself.
    pub fn warnings(&self) -> Vec<String> {
        let state = self.state_error.iter().map(|error| format!("the state is not being stored: {error}"));
        let set_aside =
            self.state_set_aside.iter().map(|name| format!("a corrupt or newer state file was set aside as {name}"));
        let reload = self.reload_error.iter().map(|error| format!("the last reload was refused: {error}"));
        state.chain(set_aside).chain(reload).collect()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TargetStatus {
    pub name: String,
    pub path: String,
    /// The worst of the workloads' states.
    pub verdict: State,
    pub summary: String,
    /// The verdict rests on runs since the last boot and the last changed setting.
    pub judged: bool,
    #[serde(flatten)]
    pub storage: Storage,
    pub pause: Option<Pause>,
    pub stall_seconds: f64,
    pub budget: Budget,
    pub written_bytes: u64,
    pub baseline_kernel: Option<String>,
    pub workloads: Vec<WorkloadStatus>,
    /// From the baseline's settings to today's.
    pub changes: Vec<Change>,
    /// The same, ranked; empty unless a workload moved.
    pub suspects: Vec<Suspect>,
    pub findings: Vec<Finding>,
    pub events: Vec<Event>,
    #[serde(skip)]
    pub failures: BTreeMap<Reason, u64>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Budget {
    pub bytes: u64,
    pub spent_bytes: u64,
    pub limited: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkloadStatus {
    pub workload: String,
    pub description: String,
    pub state: State,
    pub bytes_per_second: Option<f64>,
    pub baseline_bytes_per_second: Option<f64>,
    pub baseline_frozen: bool,
    pub ratio: Option<f64>,
    pub flushes_per_sync: Option<f64>,
    /// Of the latest run.
    pub outcome: Option<Outcome>,
    pub reason: Option<Reason>,
    pub message: Option<String>,
    pub last_success: Option<f64>,
    /// The run whose number is published.
    #[serde(skip)]
    pub current: Option<Run>,
    #[serde(skip)]
    pub totals: Totals,
    #[serde(skip)]
    pub chart: Chart,
}

impl WorkloadStatus {
    pub fn is_failing(&self) -> bool {
        self.reason.is_some_and(|reason| !reason.outcome().has_number() && !reason.keeps_last_number())
    }
}

#[derive(Clone, Debug, Default)]
pub struct Totals {
    pub runs: BTreeMap<Outcome, u64>,
    /// By `op`.
    pub latency: BTreeMap<&'static str, Latency>,
}

/// What only the metrics need.
pub struct DaemonView<'a> {
    pub host: &'a HostFacts,
    pub diskstats: Vec<DiskStat>,
    pub io_pressure: Option<(f64, f64)>,
    /// The host's, with those read for this scrape.
    pub sources: Sources,
    pub started: f64,
    pub config_loaded: f64,
}
