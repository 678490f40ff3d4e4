//! A report of `probe` or `status`, read for what `fleet` needs. The runs are most of a file, and are passed over.

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::reports::ReportFile;
use crate::host::kernel::Kernel;
use crate::host::storage::Storage;
use crate::judge::compare::fleet::member::Entry;
use crate::judge::compare::policy::Miss;
use crate::judge::compare::result::WorkloadResult;
use crate::judge::findings::finding::Reported;
use crate::judge::monitor::assessment::HeartbeatAssessment;
use crate::judge::monitor::assessment::WorkloadAssessment;
use crate::judge::verdict::Rule;
use crate::probe::run::{Outcome, Reason};
use crate::probe::workload::WorkloadSpec;

/// As many as a config may have.
const MOST_TARGETS: usize = 256;
const MOST_RESULTS: usize = 20_000;

#[derive(Deserialize)]
pub struct HostReport {
    format: u64,
    host: Option<String>,
    #[serde(default)]
    time: f64,
    kernel: Kernel,
    #[serde(default)]
    targets: Vec<Target>,
    #[serde(default)]
    results: Vec<Measured>,
    #[serde(default)]
    findings: Vec<Reported>,
    #[serde(default)]
    missed_limits: Vec<Miss>,
    cells: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Target {
    name: Option<String>,
    path: String,
    /// These three are of `status`.
    heartbeat: Option<HeartbeatAssessment>,
    #[serde(default)]
    workloads: Vec<WorkloadAssessment>,
    #[serde(default)]
    findings: Vec<Reported>,
    #[serde(flatten)]
    storage: Storage,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Measured {
    target: String,
    workload: String,
    description: Option<String>,
    spec: Option<WorkloadSpec>,
    outcome: Outcome,
    reason: Reason,
    bytes_per_second: Option<f64>,
    sync_seconds: Option<f64>,
    flushes_per_sync: Option<f64>,
}

impl Measured {
    /// The recent runs say more than the latest one.
    fn of_status(workload: &WorkloadAssessment) -> Self {
        let recent = workload.recent_bytes_per_second();
        Self {
            target: String::new(),
            workload: workload.workload.clone(),
            description: Some(workload.description.clone()),
            spec: workload.spec.clone(),
            outcome: if workload.verdict.rule == Rule::SlowUnderLoad { Outcome::Contended } else { Outcome::Measured },
            reason: workload.reason.unwrap_or_default(),
            // A speed under a backup or a scrub is not the disk's.
            bytes_per_second: if workload.verdict.rule == Rule::Held {
                None
            } else {
                recent.or(workload.bytes_per_second)
            },
            sync_seconds: workload.sync_seconds,
            flushes_per_sync: workload.flushes_per_sync,
        }
    }

    fn result(&self) -> WorkloadResult {
        let Self { outcome, reason, bytes_per_second, sync_seconds, flushes_per_sync, .. } = *self;
        WorkloadResult {
            workload: self.workload.clone(),
            description: self.description.clone(),
            spec: self.spec.clone(),
            outcome,
            reason,
            bytes_per_second,
            sync_seconds,
            flushes_per_sync,
            ..WorkloadResult::default()
        }
    }
}

impl Target {
    fn verdicts_against_it(&self) -> impl Iterator<Item = String> {
        let workloads = self.workloads.iter().map(|each| (each.workload.as_str(), each.verdict.state));
        let states = workloads.chain(self.heartbeat.iter().map(|each| ("the heartbeat", each.verdict.state)));
        states.filter(|(_, state)| state.is_slow()).map(|(signal, state)| format!("{signal} is {state}"))
    }
}

impl HostReport {
    pub fn read(file: &ReportFile) -> Result<Self> {
        let report: Self = file.parse()?;
        file.check_format(report.format)?;
        let workloads =
            report.results.len() + report.targets.iter().map(|target| target.workloads.len()).sum::<usize>();
        ensure!(
            report.cells.is_none() && workloads > 0,
            "{file} has no measurements of a host: `fleet` takes reports of `probe` and `status`"
        );
        file.limit(report.targets.len(), MOST_TARGETS, "targets")?;
        file.limit(workloads, MOST_RESULTS, "results")?;
        Ok(report)
    }

    /// The first release did not name its host, so `unnamed` stands in.
    pub fn entries<'a>(&'a self, unnamed: &'a str) -> impl Iterator<Item = Entry<'a>> {
        self.targets.iter().map(move |target| {
            let name = target.name.as_deref().unwrap_or(&target.path);
            let of_probe = self.results.iter().filter(|result| result.target == name).map(Measured::result);
            let of_status = target.workloads.iter().map(|workload| Measured::of_status(workload).result());
            let findings = self.findings.iter().filter(|finding| finding.target == name).chain(&target.findings);
            let misses = self.missed_limits.iter().filter(|miss| miss.target == name).map(Miss::to_string);
            Entry {
                complaints: target.verdicts_against_it().chain(misses).collect(),
                host: self.host.as_deref().unwrap_or(unnamed),
                time: self.time,
                kernel: &self.kernel,
                target: name,
                storage: &target.storage,
                results: of_probe.chain(of_status).collect(),
                findings: findings.cloned().collect(),
            }
        })
    }
}
