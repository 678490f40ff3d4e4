//! One step of a track: a run, or a block of beats.

use serde::{Deserialize, Serialize};

use crate::judge::load::Range;
use crate::judge::sample::Sample;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    /// A block of beats counts as one run.
    pub sample: Sample,
    pub range: Range,
    /// The time of each beat.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub micros: Vec<u32>,
}

impl Observation {
    pub fn rate(&self) -> f64 {
        self.sample.bytes_per_second
    }

    /// In seconds.
    pub fn beats(&self) -> impl Iterator<Item = f64> {
        seconds(&self.micros)
    }
}

pub fn seconds(micros: &[u32]) -> impl Iterator<Item = f64> {
    micros.iter().map(|micros| f64::from(*micros) / 1e6)
}

pub fn last<T>(all: &[T], count: usize) -> &[T] {
    &all[all.len().saturating_sub(count)..]
}

pub fn median_sample<'a>(observations: impl IntoIterator<Item = &'a Observation>) -> Option<Sample> {
    Sample::median(&Vec::from_iter(observations.into_iter().map(|each| each.sample)))
}
