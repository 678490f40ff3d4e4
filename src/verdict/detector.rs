//! One workload of one target over time: learning, doubts and their confirming runs, and the verdict.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::baseline::{Baseline, Sample};
use super::window::{MARGIN, SHORT_WINDOW, WINDOW, Window, last};
use crate::probe::load::Load;

use crate::units::DAY;

const MOST_CONFIRMING_RUNS: u8 = 12;
const MOST_HELD: usize = 48;
/// After this many excused runs in a row, the ratio is too old to publish.
const MOST_EXCUSED: u8 = 3;

/// In order of concern.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum State {
    Healthy,
    #[default]
    Learning,
    Faster,
    Degraded,
    Collapsed,
}

impl State {
    pub fn has_moved(self) -> bool {
        self > Self::Learning
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Thresholds {
    pub collapsed_below: f64,
    pub degraded_below: f64,
    pub faster_above: f64,
    pub learning_runs: usize,
    pub refine_for: Duration,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self { collapsed_below: 0.65, degraded_below: 0.8, faster_above: 2.0, learning_runs: 12, refine_for: DAY }
    }
}

impl Thresholds {
    /// Below anything that noise sustains for a few runs.
    pub fn deep(&self) -> f64 {
        self.collapsed_below / 2.0
    }

    pub fn degraded_given(&self, spread: f64) -> f64 {
        self.degraded_below.min(1.0 - 2.0 * spread)
    }

    /// Whether a drop from `usual` may be the load's doing, and so says nothing about the disk.
    pub fn load_explains(&self, sample: &Sample, usual: &Sample) -> bool {
        let ratio = sample.bytes_per_second / usual.bytes_per_second;

        ratio < self.degraded_below
            && sample.is_contended(&usual.load)
            && ratio * sample.load.explains(&usual.load, sample.bytes_per_second) >= self.deep()
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Context {
    pub thresholds: Thresholds,
    /// Bytes a second below which the workload is collapsed, whatever the baseline.
    pub floor: Option<f64>,
    /// A setting that decides this workload's speed has changed, so load is no excuse.
    pub cause_known: bool,
}

impl Context {
    fn explains_gain(&self, sample: &Sample, baseline: &Baseline) -> bool {
        !self.cause_known && baseline.typical.is_contended(&sample.load)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Track {
    pub state: State,
    pub baseline: Option<Baseline>,
    /// Runs not yet learnt from: the first ones, or those that a suspicion holds back.
    held: Vec<Sample>,
    /// The latest runs that load does not explain.
    window: Vec<Sample>,
    /// The latest runs of any kind, for `accept`.
    latest: Vec<Sample>,
    /// A boot or a changed setting has had no verdict yet.
    pub judging: bool,
    /// What the standing verdict rests on, until there are new runs.
    pub before_judging: Option<Sample>,
    /// Runs since a doubt arose; 0 when there is none.
    doubt: u8,
    /// The latest runs in a row that load explains.
    #[serde(skip)]
    excused: u8,
}

fn push_bounded(samples: &mut Vec<Sample>, sample: Sample, most: usize) {
    samples.push(sample);
    keep_last(samples, most);
}

fn keep_last(samples: &mut Vec<Sample>, count: usize) {
    samples.drain(..samples.len().saturating_sub(count));
}

impl Track {
    pub fn usual_load(&self) -> Option<Load> {
        let so_far = || Sample::median(&self.held).filter(|_| self.held.len() >= 3);
        self.baseline.as_ref().map(|baseline| baseline.typical).or_else(so_far).map(|sample| sample.load)
    }

    pub fn recent(&self) -> Option<Sample> {
        Sample::median(&self.window)
    }

    pub fn ratio(&self) -> Option<f64> {
        Some(self.baseline.as_ref()?.ratio(self.recent()?.bytes_per_second)).filter(|_| self.excused < MOST_EXCUSED)
    }

    pub fn wants_confirming_run(&self) -> bool {
        (1..=MOST_CONFIRMING_RUNS).contains(&self.doubt)
    }

    /// Earlier runs say nothing about the host after a boot or a changed setting.
    pub fn start_judging(&mut self, setting_changed: bool) {
        if self.baseline.is_none() && setting_changed {
            // A rough baseline is better than learning the change as normal.
            self.baseline = Baseline::from_samples(&self.held).filter(|_| self.held.len() >= SHORT_WINDOW);
            self.held.clear();
        }
        if self.baseline.is_some() {
            let before_judging = self.recent().or(self.before_judging);
            *self = Self {
                state: self.state,
                baseline: self.baseline.take(),
                before_judging,
                judging: true,
                doubt: 1,
                ..Self::default()
            };
        }
    }

    /// Makes the latest runs, and the load that they ran under, the new normal.
    pub fn accept(&mut self) {
        let baseline = Baseline::from_samples(&self.latest).filter(|_| self.latest.len() >= 3);
        let state = if baseline.is_some() { State::Healthy } else { State::Learning };
        *self = Self { state, baseline, window: self.latest.clone(), latest: self.latest.clone(), ..Self::default() };
    }

    pub fn observe(&mut self, sample: Sample, context: &Context) {
        push_bounded(&mut self.latest, sample, WINDOW);
        let usual = self.baseline.as_ref().map(|baseline| baseline.typical);
        if !context.cause_known && usual.is_some_and(|usual| context.thresholds.load_explains(&sample, &usual)) {
            self.doubt = self.doubt.saturating_add((self.doubt > 0).into());
            self.excused = self.excused.saturating_add(1);
            return;
        }
        self.excused = 0;
        let before = self.recent();
        push_bounded(&mut self.window, sample, WINDOW);
        let under_floor = context.floor.is_some_and(|floor| sample.bytes_per_second < floor);
        if self.baseline.is_none() && !under_floor {
            self.learn(sample, &context.thresholds);
        }
        let previous = self.state;
        self.decide(context);
        let in_doubt = self.judging
            || (under_floor && self.state != State::Collapsed)
            || (!under_floor && self.contradicts(&sample, context));
        let fell_again = before.is_some_and(|before| {
            sample.bytes_per_second < context.thresholds.collapsed_below * before.bytes_per_second
        });
        self.doubt = match self.doubt {
            _ if !in_doubt || (self.state != previous && !self.judging) => 0,
            doubt if doubt > MOST_CONFIRMING_RUNS && fell_again => 1,
            doubt => doubt.saturating_add(1),
        };
        if usual.is_some() {
            self.refine(sample, &context.thresholds);
        }
    }

    fn learn(&mut self, sample: Sample, thresholds: &Thresholds) {
        self.held.push(sample);
        let (earlier, newest) = self.held.split_at(self.held.len().saturating_sub(SHORT_WINDOW));
        let fell = last(earlier, earlier.len().max(SHORT_WINDOW)).zip(last(newest, SHORT_WINDOW)).is_some_and(
            |(earlier, newest)| {
                newest.best < (thresholds.deep() * earlier.median).max(thresholds.collapsed_below * earlier.worst)
            },
        );
        let usual = self.usual_load().unwrap_or_default();
        let clean: Vec<_> = self.held.iter().filter(|sample| !sample.is_contended(&usual)).copied().collect();
        self.baseline = match clean.len() {
            _ if fell => Baseline::from_samples(earlier),
            count if count >= thresholds.learning_runs => Baseline::from_samples(&clean),
            // A load that is never the same twice is this host's normal.
            _ if self.held.len() >= 2 * thresholds.learning_runs => Baseline::from_samples(&self.held),
            _ => return,
        };
        self.held.clear();
    }

    fn decide(&mut self, context: &Context) {
        let Some(short) = last(&self.window, SHORT_WINDOW) else { return };
        let floor = context.floor.unwrap_or(0.0);
        let (state, span) = match &self.baseline {
            _ if short.best < floor || (self.state == State::Collapsed && short.median < floor) => {
                (State::Collapsed, SHORT_WINDOW)
            }
            None => (State::Learning, WINDOW),
            Some(baseline) => {
                let gain_explained = self.recent().is_some_and(|recent| context.explains_gain(&recent, baseline));
                match (Window { runs: &self.window, baseline, limits: &context.thresholds, gain_explained })
                    .judge(self.state)
                {
                    // Confirming runs are about to tell how far it fell.
                    Some((State::Degraded, _))
                        if self.state == State::Healthy && self.wants_confirming_run() && !self.judging =>
                    {
                        return;
                    }
                    Some(verdict) => verdict,
                    None => return,
                }
            }
        };
        if state != self.state {
            // Runs from before the turn would blur the ratio, and turn the verdict back.
            keep_last(&mut self.window, span);
            keep_last(&mut self.latest, span);
        }
        // A few lucky runs may end the verdict, and refining would then learn the drop step by step.
        if let Some(baseline) = self.baseline.as_mut().filter(|_| state >= State::Degraded) {
            baseline.freeze();
        }
        (self.state, self.judging) = (state, false);
    }

    /// Whether one run is reason to look again soon.
    fn contradicts(&self, sample: &Sample, context: &Context) -> bool {
        let limits = &context.thresholds;
        let Some(baseline) = &self.baseline else { return self.state == State::Collapsed };
        let ratio = baseline.ratio(sample.bytes_per_second);
        let could_be_collapsed = sample.bytes_per_second < (limits.collapsed_below + MARGIN) * baseline.upper_quartile;
        match self.state {
            State::Collapsed => ratio >= limits.degraded_below,
            State::Faster => ratio < limits.faster_above * (1.0 - 2.0 * MARGIN),
            _ if ratio > limits.faster_above => !context.explains_gain(sample, baseline),
            _ if self.doubt > 0 => could_be_collapsed,
            // On a noisy disk a milder dip is too common to spend the budget on.
            _ => could_be_collapsed && ratio < limits.collapsed_below.max(1.0 - 4.0 * baseline.spread),
        }
    }

    fn refine(&mut self, sample: Sample, limits: &Thresholds) {
        let recent = self.ratio().unwrap_or(1.0);
        let Some(baseline) = self.baseline.as_mut().filter(|baseline| !baseline.is_frozen() && !self.state.has_moved())
        else {
            return self.held.clear();
        };
        if !sample.is_contended(&baseline.typical.load) && !baseline.typical.is_contended(&sample.load) {
            push_bounded(&mut self.held, sample, MOST_HELD);
        }
        let normal = limits.degraded_below..=limits.faster_above;
        if !self.judging && normal.contains(&recent) && normal.contains(&baseline.ratio(sample.bytes_per_second)) {
            self.held.drain(..).for_each(|cleared| baseline.refine(&cleared, limits.refine_for));
        }
    }
}
