//! How long a baseline's beats took, the slowest of them too.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Buckets are 9% apart, far closer than any rule needs.
const BUCKETS_PER_DOUBLING: f64 = 8.0;

/// Bucket n counts the beats of about 2^(n/8) microseconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Histogram(pub BTreeMap<u8, u32>);

impl Histogram {
    pub fn add(&mut self, micros: &[u32]) {
        for beat in micros {
            let bucket = (f64::from(*beat).log2() * BUCKETS_PER_DOUBLING).round() as u8;
            let count = self.0.entry(bucket).or_default();
            *count = count.saturating_add(1);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The time that one beat in so many reaches.
    pub fn seconds_of(&self, one_in: f64) -> f64 {
        let mut allowed = self.0.values().copied().map(f64::from).sum::<f64>() / one_in;
        for (bucket, count) in self.0.iter().rev() {
            allowed -= f64::from(*count);
            if allowed < 0.0 {
                return (f64::from(*bucket) / BUCKETS_PER_DOUBLING).exp2().round() / 1e6;
            }
        }
        0.0
    }
}
