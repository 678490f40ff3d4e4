//! What is normal for one workload on one target.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::probe::load::Load;
use crate::probe::run::{Latency, Run};
use crate::stats;

/// Whole samples kept while refining; beyond these only the throughput is kept.
const DETAILED: usize = 24;
/// Past this many, samples are spaced out, so that a short interval does not grow the state.
const DENSE: usize = 96;
const SPARSE_GAP_SECONDS: f64 = 240.0;

/// A run, reduced to what verdicts and suspects need.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub bytes_per_second: f64,
    pub load: Load,
    pub sync_seconds: Option<f64>,
    pub flushes_per_sync: Option<f64>,
    /// The time since the workload's previous run.
    pub covers_seconds: f64,
}

impl Sample {
    pub fn of(run: &Run, covers: Duration) -> Option<Self> {
        let bytes_per_second = run.bytes_per_second.filter(|rate| *rate > 0.0 && run.outcome.has_number())?;
        Some(Self {
            bytes_per_second,
            load: run.evidence.as_ref().map(|evidence| evidence.load).unwrap_or_default(),
            sync_seconds: run.timing.as_ref().and_then(|timing| timing.sync.as_ref()).map(Latency::mean_seconds),
            flushes_per_sync: run.flushes_per_sync,
            covers_seconds: covers.as_millis() as f64 / 1e3,
        })
    }

    pub fn median(samples: &[Self]) -> Option<Self> {
        Some(Self {
            bytes_per_second: stats::median(samples.iter().map(|sample| sample.bytes_per_second))?,
            load: Load::median(&Vec::from_iter(samples.iter().map(|sample| sample.load))),
            sync_seconds: stats::median(samples.iter().filter_map(|sample| sample.sync_seconds)),
            flushes_per_sync: stats::median(samples.iter().filter_map(|sample| sample.flushes_per_sync)),
            covers_seconds: 0.0,
        })
    }

    pub fn is_contended(&self, usual: &Load) -> bool {
        self.load.contention(usual, self.bytes_per_second).is_some()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    /// The median run.
    pub typical: Sample,
    /// Noise mostly slows runs, so this moves less than the median from one hour to the next.
    pub upper_quartile: f64,
    pub spread: f64,
    /// None once frozen.
    refining: Option<Refining>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Refining {
    rates: Vec<f64>,
    detailed: Vec<Sample>,
    seconds: f64,
    seconds_at_last_rate: f64,
}

impl Baseline {
    pub fn from_samples(samples: &[Sample]) -> Option<Self> {
        let mut baseline = Self { refining: Some(Refining::default()), ..Self::default() };
        samples.iter().for_each(|sample| baseline.refine(sample, Duration::MAX));
        (!samples.is_empty()).then_some(baseline)
    }

    pub fn is_frozen(&self) -> bool {
        self.refining.is_none()
    }

    pub fn freeze(&mut self) {
        self.refining = None;
    }

    pub fn ratio(&self, bytes_per_second: f64) -> f64 {
        bytes_per_second / self.typical.bytes_per_second
    }

    pub fn refine(&mut self, sample: &Sample, refine_for: Duration) {
        let Some(refining) = &mut self.refining else { return };
        refining.seconds += sample.covers_seconds;
        if refining.rates.len() < DENSE || refining.seconds - refining.seconds_at_last_rate >= SPARSE_GAP_SECONDS {
            refining.seconds_at_last_rate = refining.seconds;
            refining.rates.push(sample.bytes_per_second);
            // Any sample may be the one to go, so those that stay span the whole day.
            if refining.detailed.len() == DETAILED {
                refining.detailed.remove(refining.rates.len() * 7 % DETAILED);
            }
            refining.detailed.push(*sample);
            let quantile = |fraction| stats::quantile(refining.rates.iter().copied(), fraction).unwrap_or_default();
            let details = Sample::median(&refining.detailed).unwrap_or_default();
            self.typical = Sample { bytes_per_second: quantile(0.5), ..details };
            self.upper_quartile = quantile(0.75);
            self.spread = stats::spread(&refining.rates).unwrap_or_default();
        }
        if refining.seconds >= refine_for.as_secs_f64() {
            self.freeze();
        }
    }
}
