//! The verdict on two one-off measurements of a workload, which have a few runs each and no history.

use super::baseline::Sample;
use super::detector::{State, Thresholds};

/// None when load may explain the difference. `spread` is the larger of the two sides'.
pub fn judge(before: &Sample, after: &Sample, spread: f64, cause_known: bool, limits: &Thresholds) -> Option<State> {
    if !cause_known && limits.load_explains(after, before) {
        return None;
    }
    Some(match after.bytes_per_second / before.bytes_per_second {
        ratio if ratio < limits.collapsed_below => State::Collapsed,
        ratio if ratio < limits.degraded_given(spread) => State::Degraded,
        ratio if ratio > limits.faster_above && (cause_known || !before.is_contended(&after.load)) => State::Faster,
        _ => State::Healthy,
    })
}
