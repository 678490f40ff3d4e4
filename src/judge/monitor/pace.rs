//! How rounds and beats together keep to 1% of a disk's time.

use std::collections::VecDeque;

use super::spec::{HeartbeatSpec, TargetSpec};
use crate::probe::budget::{PAGE_BYTES, STRETCH_SHARE};
use crate::probe::run::Run;
use crate::units::DAY;

/// Of beats and rounds together. The rest of 1% is for a round's work around its runs, and for jitter.
const MOST_SHARE: f64 = 0.008;
const MOST_SHARE_OF_ROUNDS: f64 = 0.0075;
const LEAST_SHARE_OF_BEATS: f64 = 0.002;
/// What the rounds that come early for a first verdict may take: what beats and rounds leave of 1% of the first hour.
const HEAD_START_SECONDS: f64 = (0.01 - MOST_SHARE) * 3600.0;
/// However slow the disk, a target at the default interval has a round an hour, and a beat this often.
const MOST_SKIPPED_ROUNDS: u32 = 11;
const LONGEST_GAP_SECONDS: f64 = 30.0;
/// A commit there writes a log tree and a superblock, and later a transaction: some sixty times its own page.
const GAP_ON_COPY_ON_WRITE: f64 = 60.0;
/// What beats may go on taking of a budget that is nearly spent. The default pace needs less of the default one.
const SHARE_OF_A_TIGHT_BUDGET: f64 = 0.1;
/// The fastest of this many is what a beat costs the disk. The rest of their time is others' work, or a fault. They
/// are enough for a verdict, so a fault does not slow the beats that are to show it.
const BEATS_WEIGHED: usize = 180;
/// Until then beats take no more of the time than this, by the fastest of a few. One slow beat says little.
const MOST_SHARE_IN_DOUBT: f64 = 0.25;
const FEW_BEATS: usize = 3;
/// A beat changes its file's times, which the filesystem commits with this many requests, this often at most.
const JOURNAL_REQUESTS: f64 = 3.0;
const JOURNAL_SECONDS: f64 = 5.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct CostOfRounds {
    seconds: f64,
    /// The part of that for which the disk had no room for others: a disk that serves many at once has some.
    full_seconds: f64,
    /// Of the disk's time.
    share: f64,
    /// The least of the disk's time that one request takes.
    request_seconds: f64,
    /// On the same disks, each with rounds and beats of its own.
    other_targets: f64,
}

impl CostOfRounds {
    /// From the latest run of each workload. A shorter interval than the default takes nothing more from the beats.
    pub fn of<'a>(runs: impl Iterator<Item = &'a Run> + Clone, interval_seconds: f64, other_targets: u32) -> Self {
        let seconds = runs.clone().filter_map(|run| Some(run.timing.as_ref()?.seconds)).sum();
        let timings = runs.clone().filter_map(|run| run.timing.as_ref());
        let operations: f64 = timings.clone().map(|timing| timing.operations as f64).sum();
        let syncing = timings.filter_map(|timing| Some(timing.sync.as_ref()?.total_seconds.min(timing.seconds))).sum();
        let direct = runs.filter(|run| run.evidence.as_ref().is_some_and(|evidence| evidence.direct));
        let each_request = direct.filter_map(|run| run.timing.as_ref()).map(|all| all.seconds / all.operations as f64);
        let request_seconds = each_request.reduce(f64::min);
        Self {
            seconds,
            full_seconds: request_seconds.map_or(seconds, |each| (operations * each).max(syncing).min(seconds)),
            share: seconds / interval_seconds.max(TargetSpec::DEFAULT_INTERVAL.as_secs_f64()),
            request_seconds: request_seconds.unwrap_or(0.0),
            other_targets: other_targets.into(),
        }
    }

    /// How many routine rounds to leave out after each one. A shorter interval than the default, and workloads that
    /// were named, are the user's own doing.
    pub fn to_skip(self, spec: &TargetSpec) -> u32 {
        if spec.interval < TargetSpec::DEFAULT_INTERVAL || spec.workloads_named {
            return 0;
        }
        let of_all = self.seconds * (1.0 + self.other_targets);
        ((of_all / (MOST_SHARE_OF_ROUNDS * spec.interval.as_secs_f64())) as u32).min(MOST_SKIPPED_ROUNDS)
    }

    /// None until a direct run has shown it.
    pub fn request_seconds(self) -> Option<f64> {
        (self.request_seconds > 0.0).then_some(self.request_seconds)
    }

    /// The least gap between so many first rounds. On a slow disk it comes close to the interval.
    pub fn first_gap_seconds(self, rounds: usize, interval_seconds: f64) -> f64 {
        let of_all = self.full_seconds * (1.0 + self.other_targets) * (rounds - 1) as f64;
        interval_seconds * (1.0 - HEAD_START_SECONDS / of_all.max(HEAD_START_SECONDS))
    }

    /// The gap at which beats of this length take what the rounds leave.
    fn gap_for(self, beat_seconds: f64) -> f64 {
        let targets = 1.0 + self.other_targets;
        let share = (MOST_SHARE / targets - self.share).max(LEAST_SHARE_OF_BEATS / targets);
        // Under a cap on requests, a beat does not wait for its last one's turn to end.
        let (beat, journal) = (beat_seconds + self.request_seconds, JOURNAL_REQUESTS * self.request_seconds);
        let sharing_commits = beat / (share - journal / JOURNAL_SECONDS).max(0.0);
        sharing_commits.min((beat + journal) / share).min(LONGEST_GAP_SECONDS * targets)
    }
}

/// How long the heartbeat waits from one beat to the next.
pub struct Pace {
    copy_on_write: bool,
    /// Newest first.
    latest_seconds: VecDeque<f64>,
}

impl Pace {
    /// `usual_seconds` is what a beat is known to take, if no verdict says otherwise.
    pub fn new(copy_on_write: bool, usual_seconds: Option<f64>) -> Self {
        Self { copy_on_write, latest_seconds: usual_seconds.into_iter().collect() }
    }

    pub fn add(&mut self, beat_seconds: f64) {
        self.latest_seconds.truncate(BEATS_WEIGHED - 1);
        self.latest_seconds.push_front(beat_seconds);
    }

    fn fastest_of(&self, beats: usize) -> Option<f64> {
        if self.latest_seconds.len() < FEW_BEATS {
            return None;
        }
        self.latest_seconds.iter().take(beats).copied().reduce(f64::min)
    }

    /// A period under the default is kept while the budget lasts.
    pub fn gap_seconds(&self, spec: &HeartbeatSpec, spent: u64, budget: u64, rounds: CostOfRounds) -> f64 {
        let (period, is_tight) = (spec.period.as_secs_f64(), spent as f64 > STRETCH_SHARE * budget as f64);
        if spec.period < HeartbeatSpec::DEFAULT_PERIOD && !is_tight {
            return period;
        }
        let least = [
            self.fastest_of(BEATS_WEIGHED).map(|beat| rounds.gap_for(beat)),
            self.fastest_of(FEW_BEATS).map(|beat| (beat / MOST_SHARE_IN_DOUBT).min(LONGEST_GAP_SECONDS)),
            self.copy_on_write.then_some(GAP_ON_COPY_ON_WRITE),
            is_tight.then(|| DAY.as_secs_f64() * PAGE_BYTES as f64 / (SHARE_OF_A_TIGHT_BUDGET * budget as f64)),
        ];
        least.into_iter().flatten().fold(period, f64::max)
    }
}
