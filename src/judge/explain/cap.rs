//! Whether a disk sits flat at a cap, as one does whose burst credits are spent.
//!
//! A slower disk still serves more when it is asked for more at once. A capped one does not.

use serde::{Deserialize, Serialize};

use crate::judge::breakdown::Breakdown;
use crate::judge::sample::Sample;
use crate::stats;

/// Rates within this factor of the middle one are the same.
const ALIKE: f64 = 1.15;
/// Syncs that share a flush are each counted, so a run can seem this far over the cap.
const OVERCOUNT: f64 = 1.6;
/// Beside a far busier application, any run leaves the total as it was.
const LEAST_OWN_SHARE: f64 = 0.3;
/// The disk must have been seen to serve this many times more.
const LEAST_FALL: f64 = 1.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Capped {
    Requests,
    Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cap {
    pub of: Capped,
    pub per_second: f64,
    /// The most in a baseline.
    pub was_per_second: Option<f64>,
}

/// A workload that has become slow.
pub struct SlowWorkload {
    pub threads: u32,
    pub block_size: u64,
    pub after: Sample,
}

/// `baselines` are of all workloads, and show the most that the disk was seen to serve.
pub fn find(mut slow: Vec<SlowWorkload>, baselines: &[Sample]) -> Option<Cap> {
    // A slow flush, or a throttle above the disk, also gives more threads no more speed.
    slow.retain(|each| each.after.breakdown.is_some_and(|breakdown| breakdown.shares.transfer > Some(0.5)));
    // Runs of one block size fit both, and most caps are on requests, which win a tie by coming last.
    let fitting = [Capped::Bytes, Capped::Requests].into_iter().filter_map(|of| held_at(of, &slow, baselines));
    fitting.max_by_key(|(_, agreeing)| *agreeing).map(|(cap, _)| cap)
}

/// The cap, and how many rates show it.
fn held_at(of: Capped, slow: &[SlowWorkload], baselines: &[Sample]) -> Option<(Cap, usize)> {
    let served = |sample: &Sample| {
        let Breakdown { requests_per_second, bytes_per_second, .. } = sample.breakdown?;
        if of == Capped::Requests { requests_per_second } else { bytes_per_second }
    };
    let mut rates = Vec::from_iter(slow.iter().filter_map(|each| Some((each.threads, served(&each.after)?))));
    // What other users get with none of our threads beside them.
    let alone = slow.iter().map(|each| each.after.load.foreign_requests_per_second);
    rates.extend(stats::median(alone).filter(|_| of == Capped::Requests).map(|rate| (0, rate)));
    let near =
        |middle: f64| Vec::from_iter(rates.iter().filter(|(_, rate)| (1.0 / ALIKE..ALIKE).contains(&(rate / middle))));
    let groups = rates.iter().map(|(_, rate)| near(*rate));
    let flat = groups.filter(|group| group.iter().any(|(threads, _)| *threads != group[0].0)).max_by_key(Vec::len)?;
    let per_second = stats::median(flat.iter().map(|(_, rate)| *rate))?.round();
    let was_per_second = baselines.iter().filter_map(served).reduce(f64::max).map(f64::round);
    let is_the_most = rates.iter().all(|(_, rate)| *rate < OVERCOUNT * per_second);
    let has_fallen = was_per_second.is_none_or(|was| was > LEAST_FALL * per_second);
    let pushed_against_it = slow.iter().any(|each| {
        let own = each.after.bytes_per_second / if of == Capped::Requests { each.block_size as f64 } else { 1.0 };
        own > LEAST_OWN_SHARE * per_second
            && served(&each.after).is_some_and(|all| flat.contains(&&(each.threads, all)))
    });
    (is_the_most && has_fallen && pushed_against_it).then_some((Cap { of, per_second, was_per_second }, flat.len()))
}
