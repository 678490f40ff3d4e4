//! How long a one-off probe goes on.

use std::time::Duration;

use super::ratio::{Estimate, Ratio};
use crate::probe::run::Run;
use crate::probe::workload::Workload;

pub const DEFAULT_PRECISION_PERCENT: f64 = 5.0;
/// With the scratch files, the default workloads then write 0.85 GiB, which leaves a journal room under 1 GiB.
const MOST_ROUNDS: f64 = 54.0;
/// Where a file and a process's memory happen to lie moves some speeds by a tenth. So both are made anew after this
/// many rounds, which averages that out and shows it in the interval.
const ROUNDS_ON_A_FILE: u32 = 18;
const MOST_TIME: Duration = Duration::from_secs(30);
/// For the run in hand and for removing the files.
const TIME_TO_END: Duration = Duration::from_millis(1500);
/// Two for each stretch of an interval. Fewer can look steady by luck.
const ROUNDS_TO_BE_SURE: usize = 12;
/// A cap must not leave a very slow disk without a number.
const LEAST_ROUNDS: usize = 2;

#[derive(Clone, Copy, Debug)]
pub enum Effort {
    Rounds(u32),
    /// Until two such reports would give every ratio to within this many percent, or to a cap.
    Precision(f64),
}

impl Effort {
    /// Half the error takes four times the runs.
    fn scale(percent: f64) -> f64 {
        (DEFAULT_PRECISION_PERCENT / percent).powi(2).max(1.0)
    }

    pub fn most_rounds(self) -> u32 {
        match self {
            Self::Rounds(rounds) => rounds,
            Self::Precision(percent) => (MOST_ROUNDS * Self::scale(percent)) as u32,
        }
    }

    pub fn most_time(self) -> Option<Duration> {
        let Self::Precision(percent) = self else { return None };
        Some(MOST_TIME.mul_f64(Self::scale(percent)))
    }

    /// How many times the scratch files may be written.
    pub fn most_fills(self) -> u32 {
        self.most_time().map_or(1, |_| self.most_rounds().div_ceil(ROUNDS_ON_A_FILE))
    }

    /// Not late on, when a slow disk's fill would take the time that is left.
    pub fn wants_new_files(self, workloads: &[Workload], runs: &[Run], spent: Duration) -> bool {
        runs.len().is_multiple_of(workloads.len() * ROUNDS_ON_A_FILE as usize)
            && self.most_time().is_some_and(|most| spent < most / 2)
    }

    /// Whether to stop before the last round.
    pub fn is_enough(self, workloads: &[Workload], runs: &[Run], spent: Duration) -> bool {
        let Self::Precision(percent) = self else { return false };
        let rounds = runs.len() / workloads.len().max(1);
        let is_late = self.most_time().is_some_and(|most| spent + TIME_TO_END >= most);
        let is_sure = || precision_percent(workloads, runs).is_none_or(|reached| reached <= percent);
        (is_late && rounds >= LEAST_ROUNDS)
            || (rounds >= ROUNDS_TO_BE_SURE && runs.len().is_multiple_of(workloads.len()) && is_sure())
    }
}

/// Of the noisiest workload that has a number.
fn precision_percent(workloads: &[Workload], runs: &[Run]) -> Option<f64> {
    let margin = |workload: &Workload| {
        let own = runs.iter().filter(|run| run.workload == workload.name);
        let estimate = Estimate::of_runs(&Vec::from_iter(own.filter_map(|run| run.bytes_per_second)))?;
        Ratio::of(estimate, estimate).high
    };
    workloads.iter().filter_map(margin).reduce(f64::max).map(|margin| 100.0 * (margin - 1.0))
}
