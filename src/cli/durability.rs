//! The durability suite's results as a ladder.

use serde::Serialize;

use super::output::{Text, cell};
use super::report::{Report, ReportTarget};
use crate::host::disk::WriteCache;
use crate::probe::result::WorkloadResult;
use crate::probe::run::Outcome;
use crate::probe::suites::{ETCD_CHECK, durability_rungs};
use crate::probe::workload::Workload;
use crate::units;
use crate::verdict::findings::Kind;

const ETCD_P99_SECONDS: f64 = 0.010;

#[derive(Debug, Serialize)]
pub struct Ladder {
    pub target: String,
    rungs: Vec<Rung>,
    /// False when a finding shows that a sync does not reach stable storage.
    syncs_are_real: bool,
    /// Disks that get no flushes, and do not say whether they have a cache that needs them.
    unflushed_disks: Vec<String>,
    etcd_p99_seconds: Option<f64>,
    meets_etcd_limit: Option<bool>,
}

#[derive(Debug, Serialize)]
struct Rung {
    workload: String,
    outcome: Outcome,
    commits_per_second: Option<f64>,
    /// Of the write and the sync that a commit waits for.
    p99_seconds: Option<f64>,
    flushes_per_commit: Option<f64>,
    /// None for a rung that did not run.
    power_cut_loses: Option<&'static str>,
}

impl Rung {
    fn of(workload: &Workload, result: &WorkloadResult, power_cut_loses: &'static str) -> Self {
        let per_run = result.runs.iter().filter_map(|run| {
            let timing = run.timing.as_ref()?;
            let syncs = timing.sync.as_ref().map_or(timing.operations, |sync| sync.count);
            Some(run.flushes_per_sync? * syncs as f64 / timing.operations as f64)
        });
        Self {
            workload: workload.name.clone(),
            outcome: result.outcome,
            commits_per_second: result.operations_per_second,
            p99_seconds: result.commit_p99_seconds,
            flushes_per_commit: crate::stats::median(per_run),
            power_cut_loses: result.outcome.has_number().then_some(power_cut_loses),
        }
    }
}

impl Ladder {
    pub fn of(report: &Report, target: &ReportTarget) -> Self {
        let unsafe_kinds = [Kind::BarriersOff, Kind::SyncWithoutFlush, Kind::WriteCacheChanged, Kind::NotBackedByDisk];
        let syncs_are_real = !report.findings_of(target).any(|finding| unsafe_kinds.contains(&finding.kind));
        let result = |name: &str| report.results_of(target).find(|result| result.workload == name);
        let rung = |(workload, loses): (Workload, &'static str)| {
            let loses = match () {
                () if !syncs_are_real => "anything: syncs are not real here",
                () if target.storage.has_option("sync") => "nothing",
                () => loses,
            };
            Some(Rung::of(&workload, result(&workload.name)?, loses))
        };
        let etcd_p99_seconds = result(ETCD_CHECK).and_then(|result| result.sync_p99_seconds);
        let mut unflushed = target.storage.disks.clone();
        unflushed.retain(|disk| (disk.write_cache, disk.device_cache) == (Some(WriteCache::Through), None));
        Self {
            unflushed_disks: unflushed.into_iter().map(|disk| disk.name).collect(),
            target: target.name().into(),
            rungs: durability_rungs().into_iter().filter_map(rung).collect(),
            syncs_are_real,
            etcd_p99_seconds,
            meets_etcd_limit: etcd_p99_seconds.map(|p99| p99 < ETCD_P99_SECONDS),
        }
    }

    pub fn write(&self, text: &mut Text) {
        let row = |rung: &Rung| {
            vec![
                rung.workload.clone(),
                cell(rung.commits_per_second, |rate| format!("{rate:.0}")),
                cell(rung.p99_seconds, units::latency),
                cell(rung.flushes_per_commit, |flushes| format!("{flushes:.2}")),
                cell(rung.power_cut_loses, str::to_owned),
                if rung.outcome == Outcome::Measured { String::new() } else { rung.outcome.to_string() },
            ]
        };
        text.table(
            &["rung", ">commits/s", ">p99", ">flushes/commit", "a power cut loses", ""],
            self.rungs.iter().map(row),
        );
        for disk in self.unflushed_disks.iter().filter(|_| self.syncs_are_real) {
            text.line(format!("  note     {disk} is write through and gets no flushes: this holds only if the device's cache is off or protected"));
        }
        let p99 = cell(self.etcd_p99_seconds, units::latency);
        text.line(match self.meets_etcd_limit {
            Some(true) if self.syncs_are_real => {
                format!("  etcd     meets the limit of 10 ms: the p99 of fdatasync is {p99}")
            }
            Some(true) => format!(
                "  etcd     the p99 of fdatasync is {p99}, under the limit of 10 ms, but only by giving up durability"
            ),
            Some(false) => format!("  etcd     misses the limit of 10 ms: the p99 of fdatasync is {p99}"),
            None => "  etcd     not measured".into(),
        });
    }
}
