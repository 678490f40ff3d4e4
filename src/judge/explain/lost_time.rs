//! Where the time that a slow workload or heartbeat has lost went.

use serde::{Deserialize, Serialize};

use super::cap::Cap;
use crate::host::traffic::RequestTimes;
use crate::judge::breakdown::Shares;
use crate::judge::sample::Sample;
use crate::stats;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LostTime {
    /// A workload, or the heartbeat.
    pub signal: String,
    /// False where there is no slower time to set against a baseline's, and the shares are of all of its time.
    pub is_of_the_loss: bool,
    /// Shares that add up to 1. Without the disks' counters, only the CPU's is known.
    pub flush: Option<f64>,
    pub reads_and_writes: Option<f64>,
    pub above_the_disk: Option<f64>,
    pub cpu_wait: f64,
    pub real_traffic: RequestTimes,
    pub baseline_real_traffic: RequestTimes,
    pub cap: Option<Cap>,
}

/// Seconds for a byte: in the flush, in reads and writes, above the disk, and waiting for a CPU.
fn parts(shares: Shares, sample: &Sample) -> [f64; 4] {
    let [flush, transfer] = [shares.flush, shares.transfer].map(Option::unwrap_or_default);
    let above = (1.0 - flush - transfer - shares.cpu).max(0.0);
    [flush, transfer, above, shares.cpu].map(|share| share / sample.bytes_per_second)
}

impl LostTime {
    pub fn of(signal: &str, before: Option<&Sample>, after: &Sample) -> Option<Self> {
        let (now, was) = (after.breakdown?, before.and_then(|before| before.breakdown));
        let comparable = before.zip(was).filter(|(before, was)| {
            before.bytes_per_second > after.bytes_per_second && was.shares.flush.is_some() == now.shares.flush.is_some()
        });
        let earlier = comparable.map_or([0.0; 4], |(before, was)| parts(was.shares, before));
        let current = parts(now.shares, after);
        let lost: [f64; 4] = std::array::from_fn(|part| (current[part] - earlier[part]).max(0.0));
        let total = Some(lost.iter().sum::<f64>()).filter(|total| *total > 0.0)?;
        let [flush, transfer, above, cpu_wait] = lost.map(|seconds| stats::rounded(seconds / total));
        let if_counted = |share| now.shares.flush.map(|_| share);
        Some(Self {
            signal: signal.into(),
            is_of_the_loss: comparable.is_some(),
            flush: if_counted(flush),
            reads_and_writes: if_counted(transfer),
            above_the_disk: if_counted(above),
            cpu_wait,
            real_traffic: now.real_traffic,
            baseline_real_traffic: was.unwrap_or_default().real_traffic,
            cap: None,
        })
    }
}
