//! What is normal for one signal, under the loads that its host commonly has.

use serde::{Deserialize, Serialize};

use super::histogram::Histogram;
use super::observation::Observation;
use crate::judge::load::{self, Range, USUAL_SWAY, Usual};
use crate::judge::sample::Sample;
use crate::judge::verdict::Thresholds;
use crate::probe::run::Load;
use crate::stats;

/// In a mean, no run counts as further from the median than this. So lucky runs cannot make up for slow ones.
const CLIP: (f64, f64) = (0.05, 1.25);
/// A disk whose runs spread this much also drifts from hour to hour, so its first hours may have been lucky ones.
const NOISY: f64 = 0.03;
/// Whole samples kept while refining. Of the rest only speed and load are kept.
const DETAILED: usize = 24;
/// Past this many, points are spaced out, so that a short interval does not grow the state.
const DENSE: usize = 96;
const SPARSE_GAP_SECONDS: f64 = 240.0;
/// Fewer quiet runs than this do not show what the load costs.
const LEAST_QUIET_RUNS: usize = 12;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    /// The median run, with its load.
    pub typical: Sample,
    /// If the load that a quarter of the day has slows the runs, the median of those. `typical` is then of the rest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub busy: Option<Sample>,
    /// Over the median. Noise mostly slows runs, so this moves less from one hour to the next.
    pub upper_quartile: f64,
    /// Over the median. It is well under 1 on a disk that is slow now and then by nature.
    pub mean: f64,
    pub spread: f64,
    #[serde(default, skip_serializing_if = "Histogram::is_empty")]
    pub beats: Histogram,
    /// Its runs came within minutes, so burst credits or a quiet spell may have flattered it. It is never refined:
    /// runs at the usual pace make another.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_provisional: bool,
    /// None once frozen.
    pub refining: Option<Refining>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Refining {
    pub points: Vec<Point>,
    pub detailed: Vec<Sample>,
    pub seconds: f64,
    pub seconds_at_last_point: f64,
    /// Its first runs were noisy or ended slower than they began, and no boot or changed setting has come since.
    pub may_settle: bool,
}

/// A run's bytes a second, and the figures of its load.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point(pub f64, pub [f64; 5]);

impl Point {
    fn sample(&self) -> Sample {
        Sample { bytes_per_second: self.0, load: Load::of_figures(self.1), ..Sample::default() }
    }
}

/// The geometric mean of clipped ratios.
pub fn clipped_mean(ratios: impl IntoIterator<Item = f64>) -> f64 {
    stats::mean(ratios.into_iter().map(|ratio| ratio.clamp(CLIP.0, CLIP.1).ln())).map_or(1.0, f64::exp)
}

impl Baseline {
    pub fn of(observations: &[Observation], limits: &Thresholds) -> Option<Self> {
        let mut baseline = Self { refining: Some(Refining::default()), ..Self::default() };
        baseline.refine(observations, limits);
        (baseline.typical.bytes_per_second > 0.0).then_some(baseline)
    }

    /// Of a target's very first runs, which may have begun on burst credits or in an empty cache.
    pub fn of_first(runs: &[Observation], limits: &Thresholds) -> Option<Self> {
        let mut baseline = Self::of(runs, limits)?;
        let ended_slower = baseline.ratio(runs.last()?.rate()) < limits.degraded_below;
        baseline.let_settle(ended_slower || baseline.spread > NOISY);
        Some(baseline)
    }

    pub fn provisional(mut self) -> Self {
        self.refining.get_or_insert_default();
        Self { is_provisional: true, ..self }
    }

    pub fn is_frozen(&self) -> bool {
        self.refining.is_none()
    }

    pub fn let_settle(&mut self, may_settle: bool) {
        if let Some(refining) = &mut self.refining {
            refining.may_settle = may_settle;
        }
    }

    /// How many runs it holds, if a mild step down may still be the end of a burst or of luck.
    pub fn settling_runs(&self) -> Option<usize> {
        self.refining.as_ref().filter(|refining| refining.may_settle).map(|refining| refining.points.len())
    }

    /// The share of it that a noisy disk may drift down to before its day has been seen.
    pub fn drift(&self) -> f64 {
        if self.settling_runs().is_some() { 1.0 - 3.0 * (self.spread - NOISY).max(0.0) } else { 1.0 }
    }

    pub fn ratio(&self, bytes_per_second: f64) -> f64 {
        bytes_per_second / self.typical.bytes_per_second
    }

    pub fn usual(&self) -> Usual {
        Usual { busy: self.busy, ..Usual::of(self.typical) }
    }

    pub fn refine(&mut self, observations: &[Observation], limits: &Thresholds) {
        let Some(mut refining) = self.refining.take() else { return };
        let is_first = refining.points.is_empty();
        let mut has_new_point = false;
        for observation in observations {
            has_new_point |= refining.add(&observation.sample);
        }
        let share_of_day = refining.seconds / limits.refine_for.as_secs_f64();
        if has_new_point {
            // More load becomes a usual one only once it can have lasted for a quarter of the day.
            self.sum_up(&refining, !is_first && share_of_day < 0.25);
        }
        // Beats that load slowed would pass for the disk's own tail, and hide a fault.
        for block in observations {
            if is_first || !Range::of(&block.sample, &self.typical).is_contended() {
                self.beats.add(&block.micros);
            }
        }
        self.refining = (share_of_day < 1.0).then_some(refining);
    }

    /// Each speed comes from runs that met about one load, so that the two belong together.
    fn sum_up(&mut self, refining: &Refining, keeps_load: bool) -> Option<()> {
        let earlier =
            if self.typical.bytes_per_second > 0.0 { self.typical } else { Sample::median(&refining.detailed)? };
        let mut runs = Vec::from_iter(refining.points.iter().map(Point::sample));
        if keeps_load {
            runs.retain(|run| !load::has_far_more_traffic(&run.load, &self.busy.unwrap_or(earlier).load, &earlier));
        }
        let common = load::common(runs.iter().map(|run| run.load).collect())?;
        let is_quiet = |run: &Sample| load::has_far_more_traffic(&common, &run.load, &earlier);
        let median = |of_quiet: bool| {
            let alike = |all: &[Sample]| Vec::from_iter(all.iter().copied().filter(|run| is_quiet(run) == of_quiet));
            let Sample { bytes_per_second, load, .. } = Sample::median(&alike(&runs))?;
            Some(Sample { bytes_per_second, load, ..Sample::median(&alike(&refining.detailed)).unwrap_or(earlier) })
        };
        let (busy, quiet_runs) = (median(false)?, runs.iter().filter(|run| is_quiet(run)).count());
        (self.typical, self.busy) = match median(true) {
            Some(quiet)
                if quiet_runs >= LEAST_QUIET_RUNS && quiet.bytes_per_second > USUAL_SWAY * busy.bytes_per_second =>
            {
                (quiet, Some(busy))
            }
            _ => (busy, None),
        };
        let mut ratios = Vec::new();
        for run in runs.iter().filter(|run| self.busy.is_some() || !is_quiet(run)) {
            let range = self.usual().range(run);
            if !range.is_contended() {
                ratios.push(self.ratio(run.bytes_per_second) * range.learnt);
            }
        }
        self.upper_quartile = stats::quantile(ratios.iter().copied(), 0.75).unwrap_or(1.0).max(1.0);
        self.spread = stats::spread(&ratios).unwrap_or(0.0);
        self.mean = clipped_mean(ratios);
        Some(())
    }
}

impl Refining {
    /// False if the sample only counts as time.
    fn add(&mut self, sample: &Sample) -> bool {
        self.seconds += sample.covers_seconds;
        if self.points.len() >= DENSE && self.seconds - self.seconds_at_last_point < SPARSE_GAP_SECONDS {
            return false;
        }
        self.seconds_at_last_point = self.seconds;
        self.points.push(Point(sample.bytes_per_second, sample.load.figures()));
        // Any sample may be the one to go, so those that stay span the whole day.
        if self.detailed.len() >= DETAILED {
            self.detailed.remove(self.points.len() * 7 % DETAILED);
        }
        self.detailed.push(*sample);
        true
    }
}
