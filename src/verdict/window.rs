//! The state that a window of runs gives against a baseline.
//!
//! Noise makes some runs slow, and a collapse makes all of them slow. So a collapse needs both a low middle
//! and a low best. `docs/verdicts.md` has the rules and their measured error rates.

use super::baseline::{Baseline, Sample};
use super::detector::{State, Thresholds};
use crate::stats;

pub const WINDOW: usize = 11;
/// Enough runs to decide when they leave no doubt.
pub const SHORT_WINDOW: usize = 5;
/// How far above a threshold the window's best run may be, and how far back a verdict must come to end.
pub const MARGIN: f64 = 0.1;
/// This many deep drops in a window are a fault that comes and goes; half as many keep the verdict.
const INTERMITTENT: usize = 4;

pub struct Summary {
    pub worst: f64,
    pub median: f64,
    pub upper_quartile: f64,
    pub best: f64,
}

/// Of the last `count` samples; none if there are fewer.
pub fn last(samples: &[Sample], count: usize) -> Option<Summary> {
    let samples = &samples[samples.len().checked_sub(count)?..];
    let at = |fraction| stats::quantile(samples.iter().map(|sample| sample.bytes_per_second), fraction);
    Some(Summary { worst: at(0.0)?, median: at(0.5)?, upper_quartile: at(0.75)?, best: at(1.0)? })
}

pub struct Window<'a> {
    pub runs: &'a [Sample],
    pub baseline: &'a Baseline,
    pub limits: &'a Thresholds,
    /// The host is so much quieter than usual that no gain is too good.
    pub gain_explained: bool,
}

impl Window<'_> {
    /// The state after `current`, and how many runs decided it; none while more runs are needed.
    pub fn judge(&self, current: State) -> Option<(State, usize)> {
        let at_once = self.judge_short(current, &last(self.runs, SHORT_WINDOW)?).map(|state| (state, SHORT_WINDOW));
        at_once.or_else(|| Some((self.judge_full(current, &last(self.runs, WINDOW)?), WINDOW)))
    }

    fn faster_above(&self) -> f64 {
        if self.gain_explained { f64::INFINITY } else { self.limits.faster_above }
    }

    fn judge_short(&self, current: State, short: &Summary) -> Option<State> {
        let limits = self.limits;
        let [worst, median, best] = [short.worst, short.median, short.best].map(|rate| self.baseline.ratio(rate));
        let looks_normal = (limits.degraded_below..self.faster_above() * (1.0 - 2.0 * MARGIN)).contains(&median);
        match current {
            _ if best < limits.deep() => Some(State::Collapsed),
            _ if worst > 2.0 * self.faster_above() => Some(State::Faster),
            _ if !looks_normal => None,
            State::Collapsed => (worst >= limits.collapsed_below).then_some(State::Healthy),
            State::Faster => Some(State::Healthy),
            State::Degraded => None,
            State::Healthy | State::Learning => (self.runs.len() < WINDOW).then_some(State::Healthy),
        }
    }

    fn judge_full(&self, current: State, full: &Summary) -> State {
        let (baseline, limits) = (self.baseline, self.limits);
        let degraded_below = limits.degraded_given(baseline.spread);
        let median = baseline.ratio(full.median);
        let [upper, best] = [full.upper_quartile, full.best].map(|rate| rate / baseline.upper_quartile);
        let deep_drops = self.runs.iter().filter(|run| baseline.ratio(run.bytes_per_second) < limits.deep()).count();
        let all_slow = median.min(upper) < limits.collapsed_below && best < limits.collapsed_below + MARGIN;
        let most_slow = median.max(upper) < limits.collapsed_below || deep_drops >= INTERMITTENT;
        let lingers = deep_drops >= INTERMITTENT / 2;
        match current {
            _ if median < limits.deep() || (all_slow && median < limits.degraded_below) => State::Collapsed,
            State::Collapsed if lingers || median < limits.collapsed_below + MARGIN => State::Collapsed,
            _ if most_slow || (median < degraded_below && best < limits.degraded_below + MARGIN) => State::Degraded,
            State::Degraded | State::Collapsed if lingers || median < degraded_below + MARGIN / 2.0 => State::Degraded,
            _ if median > self.faster_above() && full.worst > baseline.upper_quartile => State::Faster,
            State::Faster if median > self.faster_above() * (1.0 - 2.0 * MARGIN) => State::Faster,
            _ => State::Healthy,
        }
    }
}
