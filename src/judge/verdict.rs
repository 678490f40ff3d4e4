//! What is said of a workload, a heartbeat, a target or a pair of measurements.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::lenient;
use crate::probe::run::Reason;
use crate::units::DAY;

/// From best to worst.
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
    Unknown,
    Faster,
    Degraded,
    Collapsed,
}

impl State {
    pub fn is_slow(self) -> bool {
        self >= Self::Degraded
    }

    pub fn has_moved(self) -> bool {
        self >= Self::Faster
    }
}

/// Of an incident, from the mildest. `Unknown` is a target that is slow under load, or whose runs fail.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    #[default]
    Unknown,
    Slow,
    Degraded,
    Collapsed,
    Stalled,
}

/// What a state rests on. `docs/verdicts.md` and `docs/heartbeat.md` state each one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Rule {
    WithinBaseline,
    #[default]
    NoBaseline,
    /// Too few runs since a start, a boot, a change or a command.
    AwaitingRuns,
    /// The last number is too old, and no run says why.
    Stale,
    SlowUnderLoad,
    Held,
    TooNoisy,
    NotComparable,
    /// A setup of a matrix that the later kernel or mkfs refuses, and the earlier one took.
    NowRefused,
    Gain,
    SteadyLoss,
    AverageLoss,
    SlowMedian,
    SlowTail,
    SlowerSyncs,
    OverEtcdLimit,
    /// The storage is as it was, and the target's `cgroup` is held at a limit.
    ApplicationThrottled,
    UnderFloor,
    OverCeiling,
    DeepDrop,
    LastingDrop,
    SevereMedian,
    SevereTail,
    #[serde(untagged)]
    #[strum(transparent)]
    NotMeasured(Reason),
}

impl Rule {
    pub fn state(self) -> State {
        use Rule::*;
        match self {
            WithinBaseline => State::Healthy,
            NoBaseline => State::Learning,
            AwaitingRuns | Stale | SlowUnderLoad | Held | TooNoisy | NotComparable | NowRefused | NotMeasured(_) => {
                State::Unknown
            }
            Gain => State::Faster,
            SteadyLoss | AverageLoss | SlowMedian | SlowTail | SlowerSyncs | OverEtcdLimit | ApplicationThrottled => {
                State::Degraded
            }
            UnderFloor | OverCeiling | DeepDrop | LastingDrop | SevereMedian | SevereTail => State::Collapsed,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Verdict {
    pub state: State,
    /// A report of another version may name one that this does not have.
    #[serde(deserialize_with = "lenient::or_default")]
    pub rule: Rule,
    /// The Unix time at which the state began. A comparison has none.
    pub since: Option<f64>,
    /// The speed that the rule saw, over the normal one.
    pub ratio: Option<f64>,
}

impl Verdict {
    pub fn new(rule: Rule, ratio: Option<f64>) -> Self {
        Self { state: rule.state(), rule, since: None, ratio }
    }

    /// As the successor of `earlier`: a state that goes on keeps its time, and another begins at `time`.
    pub fn following(self, earlier: Self, time: f64) -> Self {
        let since = if self.state == earlier.state { earlier.since } else { None };
        Self { since: since.or(Some(time)), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Slower,
    Faster,
}

/// The config's `detector`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Thresholds {
    pub collapsed_below: f64,
    pub degraded_below: f64,
    pub faster_above: f64,
    pub learning_runs: usize,
    pub refine_for: Duration,
    pub adopt_after: Duration,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self {
            collapsed_below: 0.65,
            degraded_below: 0.8,
            faster_above: 2.0,
            learning_runs: 12,
            refine_for: DAY,
            adopt_after: DAY,
        }
    }
}

impl Thresholds {
    /// Below anything that noise sustains for a few runs.
    pub fn deep(&self) -> f64 {
        self.collapsed_below / 2.0
    }
}
