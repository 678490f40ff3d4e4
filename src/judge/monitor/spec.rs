//! What the config says about how one target is judged.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::judge::verdict::Thresholds;
use crate::probe::workload::WorkloadSpec;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeartbeatSpec {
    pub period: Duration,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_p50: Option<Duration>,
    pub max_p99: Option<Duration>,
}

impl HeartbeatSpec {
    pub const DEFAULT_PERIOD: Duration = Duration::from_secs(1);
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TargetSpec {
    pub name: String,
    pub path: String,
    pub workloads: Vec<WorkloadSpec>,
    /// False when they are the defaults, of which a block device quietly gets only the reads.
    pub workloads_named: bool,
    /// Bytes a second, by workload.
    pub floors: BTreeMap<String, u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heartbeat: Option<HeartbeatSpec>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cgroup: Option<String>,
    pub write_budget: u64,
    pub interval: Duration,
    /// Its first runs come sooner than the interval, and make a provisional baseline.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub starts_quickly: bool,
    pub thresholds: Thresholds,
}

impl TargetSpec {
    pub const DEFAULT_INTERVAL: Duration = Duration::from_secs(300);

    pub fn ceiling_seconds(&self) -> Option<f64> {
        Some(self.heartbeat?.max_p99?.as_secs_f64())
    }

    pub fn max_p50_seconds(&self) -> Option<f64> {
        Some(self.heartbeat?.max_p50?.as_secs_f64())
    }
}

/// For each of `wanted`, which of the `known` targets it continues.
///
/// Baselines are about storage, so they follow the path through a rename, and the name only when the path is new.
pub fn match_up(wanted: &[TargetSpec], known: &[&TargetSpec]) -> Vec<Option<usize>> {
    let tests: [fn(&TargetSpec, &TargetSpec) -> bool; 3] =
        [|a, b| a.path == b.path && a.name == b.name, |a, b| a.path == b.path, |a, b| a.name == b.name];
    let mut found = vec![None; wanted.len()];
    for is_same in tests {
        for (index, spec) in wanted.iter().enumerate() {
            let is_it = |other: &usize| is_same(spec, known[*other]) && !found.contains(&Some(*other));
            found[index] = found[index].or_else(|| (0..known.len()).find(is_it));
        }
    }
    found
}
