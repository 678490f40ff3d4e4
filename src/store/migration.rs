//! What formats 1 and 2 both lack, worked out from what they have.

use serde::Deserialize;

use crate::judge::load::Range;
use crate::judge::sample::Sample;
use crate::judge::track::baseline::{self, Baseline, Point};
use crate::judge::track::observation::Observation;
use crate::judge::verdict::{Rule, State, Verdict};

/// They judged a run's load anew at each look.
pub fn observations<S: Into<Sample>>(samples: Vec<S>, baseline: Option<&Baseline>) -> Vec<Observation> {
    let observe = |sample: Sample| {
        let range = baseline.map_or(Range::AS_MEASURED, |usual| Range::of(&sample, &usual.typical));
        Observation { sample, range, micros: Vec::new() }
    };
    samples.into_iter().map(Into::into).map(observe).collect()
}

/// They kept a state without its rule, unless that was one that had `fired`.
pub fn verdict(state: State, fired: Option<Rule>, since: Option<f64>) -> Verdict {
    let rule = match state {
        State::Healthy => Rule::WithinBaseline,
        State::Learning => Rule::NoBaseline,
        State::Unknown => Rule::AwaitingRuns,
        _ => fired.unwrap_or_default(),
    };
    Verdict { state, rule, since, ratio: None }
}

#[derive(Deserialize)]
pub struct Refining<S> {
    pub rates: Vec<f64>,
    pub detailed: Vec<S>,
    pub seconds: f64,
    pub seconds_at_last_rate: f64,
    #[serde(default)]
    pub may_settle: bool,
}

impl<S: Into<Sample>> Refining<S> {
    /// They learnt only from runs that had about the load of the `typical` one.
    pub fn migrate(self, typical: &Sample) -> baseline::Refining {
        baseline::Refining {
            points: self.rates.into_iter().map(|rate| Point(rate, typical.load.figures())).collect(),
            detailed: self.detailed.into_iter().map(Into::into).collect(),
            seconds: self.seconds,
            seconds_at_last_point: self.seconds_at_last_rate,
            may_settle: self.may_settle,
        }
    }
}
