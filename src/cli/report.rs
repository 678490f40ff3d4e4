//! The report that `inspect` and `probe` write, and `compare` reads.

use serde::{Deserialize, Serialize};

use super::output::Text;
use crate::config::Target;
use crate::host::kernel::Kernel;
use crate::host::kmsg::LogLine;
use crate::host::snapshot::Snapshot;
use crate::host::sources::Sources;
use crate::host::storage::Storage;
use crate::host::text;
use crate::metrics::view::{Status, TargetStatus, WorkloadStatus};
use crate::probe::placement::Placement;
use crate::probe::result::WorkloadResult;
use crate::probe::run::Run;
use crate::units;
use crate::verdict::findings::{self, Finding};

pub const FORMAT: u64 = 1;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub format: u64,
    #[serde(default)]
    pub time: f64,
    pub kernel: Kernel,
    pub targets: Vec<ReportTarget>,
    #[serde(skip_deserializing)]
    pub findings: Vec<Finding>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub results: Option<Vec<WorkloadResult>>,
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    pub durability: Vec<super::durability::Ladder>,
    #[serde(skip_deserializing)]
    pub kernel_log: Vec<LogLine>,
    #[serde(skip_deserializing)]
    pub sources: Sources,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ReportTarget {
    #[serde(default)]
    name: Option<String>,
    pub path: String,
    #[serde(flatten)]
    pub storage: Storage,
}

impl ReportTarget {
    pub fn new(name: &str, storage: &Storage) -> Self {
        Self { name: None, path: name.into(), storage: storage.clone() }
    }

    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.path)
    }
}

impl Report {
    pub fn new(snapshot: &Snapshot) -> Self {
        Self {
            format: FORMAT,
            time: units::unix_now(),
            kernel: snapshot.kernel.clone(),
            targets: Vec::new(),
            findings: Vec::new(),
            results: None,
            durability: Vec::new(),
            kernel_log: snapshot.log.clone(),
            sources: snapshot.sources.clone(),
        }
    }

    pub fn of_results(kernel: &Kernel, target: ReportTarget, results: Vec<WorkloadResult>) -> Self {
        Self { kernel: kernel.clone(), targets: vec![target], results: Some(results), ..Self::default() }
    }

    pub fn add(&mut self, name: &str, path: String, placement: Placement, runs: &[&Run]) {
        self.findings.extend(findings::find(name, &placement, runs, &[]));
        self.targets.push(ReportTarget { name: Some(name.into()), path, storage: placement.storage });
    }

    pub fn add_target(&mut self, target: &Target, placement: Placement, runs: &[&Run]) {
        self.add(&target.name, text::from_path(&target.path), placement, runs);
    }

    pub fn results_of(&self, target: &ReportTarget) -> impl Iterator<Item = &WorkloadResult> {
        self.results.iter().flatten().filter(|result| result.target == target.name())
    }

    pub fn findings_of(&self, target: &ReportTarget) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.target == target.name())
    }

    pub fn write_kernel(&self, text: &mut Text) {
        let kernel = &self.kernel;
        text.line(format!(
            "kernel {}, PTI {}, PCID {}",
            kernel.release.as_deref().unwrap_or("unknown"),
            kernel.pti,
            kernel.pcid
        ));
    }

    pub fn prometheus(&self) -> Vec<u8> {
        let workload = |result: &WorkloadResult| WorkloadStatus {
            workload: result.workload.clone(),
            bytes_per_second: result.bytes_per_second,
            flushes_per_sync: result.flushes_per_sync,
            reason: Some(result.reason),
            last_success: result.bytes_per_second.and(result.runs.last()).and_then(|run| run.time),
            ..WorkloadStatus::default()
        };
        let target = |target: &ReportTarget| TargetStatus {
            name: target.name().into(),
            path: target.path.clone(),
            storage: target.storage.clone(),
            workloads: self.results_of(target).map(workload).collect(),
            findings: self.findings_of(target).cloned().collect(),
            ..TargetStatus::default()
        };
        let status = Status {
            kernel: self.kernel.clone(),
            targets: self.targets.iter().map(target).collect(),
            ..Status::default()
        };
        crate::metrics::render(&status, None)
    }
}
