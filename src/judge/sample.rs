//! A run, reduced to what verdicts and suspects need.

use serde::{Deserialize, Serialize};

use super::breakdown::Breakdown;
use crate::probe::run::{Latency, Load, Run};
use crate::stats;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Row", into = "Row")]
pub struct Sample {
    pub bytes_per_second: f64,
    /// The time since the previous one.
    pub covers_seconds: f64,
    pub load: Load,
    pub sync_seconds: Option<f64>,
    pub flushes_per_sync: Option<f64>,
    pub breakdown: Option<Breakdown>,
}

impl Sample {
    pub fn of(run: &Run) -> Option<Self> {
        Some(Self {
            bytes_per_second: run.bytes_per_second.filter(|rate| *rate > 0.0 && run.outcome.has_number())?,
            covers_seconds: 0.0,
            load: run.evidence.as_ref().map(|evidence| evidence.load).unwrap_or_default(),
            sync_seconds: run.timing.as_ref().and_then(|timing| timing.sync.as_ref()).map(Latency::mean_seconds),
            flushes_per_sync: run.flushes_per_sync,
            breakdown: Breakdown::of(run),
        })
    }

    pub fn median(samples: &[Self]) -> Option<Self> {
        Some(Self {
            bytes_per_second: stats::median(rates(samples))?,
            covers_seconds: 0.0,
            load: median_load(samples.iter().map(|sample| sample.load)),
            sync_seconds: stats::median(samples.iter().filter_map(|sample| sample.sync_seconds)),
            flushes_per_sync: stats::median(samples.iter().filter_map(|sample| sample.flushes_per_sync)),
            breakdown: Breakdown::median(&Vec::from_iter(samples.iter().filter_map(|sample| sample.breakdown))),
        })
    }
}

pub fn rates(samples: &[Sample]) -> impl Iterator<Item = f64> {
    samples.iter().map(|sample| sample.bytes_per_second)
}

pub fn median_load(loads: impl Iterator<Item = Load> + Clone) -> Load {
    let median = |field: usize| stats::median(loads.clone().map(|load| load.figures()[field])).unwrap_or(0.0);
    Load::of_figures(std::array::from_fn(median))
}

/// A target's file holds hundreds of samples, so they are stored without keys.
#[derive(Serialize, Deserialize)]
struct Row(
    f64,
    f64,
    [f64; 5],
    Option<f64>,
    Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")] Option<Breakdown>,
);

impl From<Sample> for Row {
    fn from(from: Sample) -> Self {
        let load = from.load.figures();
        Self(from.bytes_per_second, from.covers_seconds, load, from.sync_seconds, from.flushes_per_sync, from.breakdown)
    }
}

impl From<Row> for Sample {
    fn from(Row(bytes_per_second, covers_seconds, load, sync_seconds, flushes_per_sync, breakdown): Row) -> Self {
        let load = Load::of_figures(load);
        Self { bytes_per_second, covers_seconds, load, sync_seconds, flushes_per_sync, breakdown }
    }
}
