//! Which of each workload's numbers stand out from the spread among like disks. All of it is on a log scale.

use std::collections::{BTreeMap, BTreeSet};

use super::causes::Holders;
use super::member::Points;
use crate::judge::compare::policy::Policy;
use crate::judge::compare::ratio::Noise;
use crate::stats;

/// Fewer cannot say which of them is the odd one.
pub const LEAST_PEERS: usize = 3;
/// That a healthy fleet has an outlier by one test, over all of its hosts and workloads.
const CHANCE: f64 = 0.002;
/// A few hosts may agree by luck, so their spread is blended with this one, as if from this many more.
const USUAL_SPREAD: f64 = 0.1;
const USUAL_SPREAD_WEIGHT: f64 = 4.0;
/// What is further out than this many spreads is left out of the spread itself.
const CORE_SPREADS: f64 = 3.5;
/// A setting makes its hosts slow only if this share of them is.
const MOSTLY: f64 = 0.8;
/// So many other workloads show how fast a host is in general.
const LEAST_OTHERS: usize = 3;

/// By member.
type Logs = BTreeMap<usize, f64>;

/// The mean and the spread of some numbers.
#[derive(Clone, Copy, Default)]
struct Moments {
    count: f64,
    sum: f64,
    squares: f64,
}

impl Moments {
    fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let add = |all: Self, value: f64| Self {
            count: all.count + 1.0,
            sum: all.sum + value,
            squares: all.squares + value * value,
        };
        values.into_iter().fold(Self::default(), add)
    }

    fn without(self, part: Self) -> Self {
        Self { count: self.count - part.count, sum: self.sum - part.sum, squares: self.squares - part.squares }
    }

    fn mean(self) -> f64 {
        self.sum / self.count
    }

    fn degrees_of_freedom(self) -> f64 {
        self.count - 1.0 + USUAL_SPREAD_WEIGHT
    }

    fn spread(self) -> f64 {
        let scatter = (self.squares - self.sum * self.mean()).max(0.0);
        ((scatter + USUAL_SPREAD_WEIGHT * USUAL_SPREAD.powi(2)) / self.degrees_of_freedom()).sqrt()
    }

    /// How far the mean of `count` more like these is from theirs, in one of `tries`, with no more than `CHANCE`.
    /// A spread that is under that of the other workloads may be luck, and is taken half way up to theirs.
    fn reach(self, count: f64, tries: usize, common_spread: f64) -> f64 {
        let (own, common) = (self.spread().powi(2), common_spread.powi(2));
        let variance = own.max(own.midpoint(common)) * (1.0 / count + 1.0 / self.count);
        let noise = Noise { variance, degrees_of_freedom: self.degrees_of_freedom() };
        noise.margin(CHANCE / tries as f64).map_or(f64::INFINITY, f64::ln)
    }
}

#[derive(Default)]
pub struct Found {
    pub members: BTreeSet<usize>,
    /// The share of the typical speed under which a lone one stands out.
    pub lone_below: Option<f64>,
}

/// For each workload. A number is held against the other hosts' as it is, and again without what its host has in all
/// workloads, which is much of the noise. The first finds a host that is slow throughout, and the second a single loss.
pub fn find(series: &[&Points], holders: &Holders, policy: &Policy) -> Vec<Found> {
    let centred = |points: &&Points| {
        let logs = Logs::from_iter(points.iter().map(|(index, sample)| (*index, sample.bytes_per_second.ln())));
        let centre = core(&logs).mean();
        Logs::from_iter(logs.into_iter().map(|(index, log)| (index, log - centre)))
    };
    let plain = Vec::from_iter(series.iter().map(centred));
    let mut found = search_each(&plain, holders, policy);
    // Beside many hosts with slow writes, the reads of the rest would look slow.
    let known = BTreeSet::from_iter(found.iter().flat_map(|each| each.members.iter().copied()));
    let without_host = |(at, logs): (usize, &Logs)| {
        let own_part = |(index, log): (&usize, &f64)| {
            let others = plain.iter().enumerate().filter(|(other, _)| *other != at);
            let others = Vec::from_iter(others.filter_map(|(_, logs)| logs.get(index).copied()));
            Some((*index, log - stats::median(others.iter().copied()).filter(|_| others.len() >= LEAST_OTHERS)?))
        };
        Logs::from_iter(logs.iter().filter(|(index, _)| !known.contains(index)).filter_map(own_part))
    };
    let own_parts = Vec::from_iter(plain.iter().enumerate().map(without_host));
    for ((found, logs), more) in found.iter_mut().zip(&plain).zip(search_each(&own_parts, holders, policy)) {
        found.members.extend(more.members.into_iter().filter(|index| logs[index] < policy.degraded_below.ln()));
    }
    found
}

/// What the searches of one group's workloads share.
struct Search<'a> {
    holders: &'a Holders<'a>,
    policy: &'a Policy,
    workloads: usize,
    common_spread: f64,
}

fn search_each(series: &[Logs], holders: &Holders, policy: &Policy) -> Vec<Found> {
    let is_enough = |logs: &&Logs| logs.len() >= LEAST_PEERS;
    let common_spread = stats::median(series.iter().filter(is_enough).map(|logs| core(logs).spread())).unwrap_or(0.0);
    let search = Search { holders, policy, workloads: series.len(), common_spread };
    series.iter().map(|logs| Some(logs).filter(is_enough).map(|logs| search.of(logs)).unwrap_or_default()).collect()
}

impl Search<'_> {
    fn of(&self, all: &Logs) -> Found {
        let (mut members, mut logs, policy) = (self.slow_together(all), all.clone(), self.policy);
        logs.retain(|index, _| !members.contains(index));
        let core = core(&logs);
        let reach = core.reach(1.0, all.len() * self.workloads, self.common_spread);
        let is_odd = |log: f64| {
            let distance = log - core.mean();
            distance.abs() > reach && !(policy.degraded_below..=policy.faster_above).contains(&distance.exp())
        };
        members.extend(logs.iter().filter(|(_, log)| is_odd(**log)).map(|(index, _)| *index));
        Found { members, lone_below: Some((-reach).exp().min(policy.degraded_below)) }
    }

    /// The hosts that share a setting can be plainly slow together where none of them would stand out alone. They may
    /// be up to two thirds of all, as late in a rollout.
    fn slow_together(&self, logs: &Logs) -> BTreeSet<usize> {
        let Self { holders, policy, workloads, common_spread } = *self;
        let (all, shared) = (Moments::of(logs.values().copied()), Vec::from_iter(holders.shared()));
        let slow_holders = |members: &&Vec<usize>| {
            let own = || members.iter().filter_map(|index| Some((*index, *logs.get(index)?)));
            let theirs = Moments::of(own().map(|(_, log)| log));
            let rest = all.without(theirs);
            let is_split = theirs.count >= 2.0 && rest.count >= (all.count / 3.0).max(LEAST_PEERS as f64);
            let line = is_split.then(|| rest.mean() + policy.degraded_below.ln())?;
            let slow = Vec::from_iter(own().filter(|(_, log)| *log < line).map(|(index, _)| index));
            let is_plain = slow.len() as f64 >= MOSTLY * theirs.count
                && rest.mean() - theirs.mean() > rest.reach(theirs.count, shared.len() * workloads, common_spread);
            is_plain.then_some(slow)
        };
        // Two sets could leave nobody to be usual. The second set's hosts are then looked at one by one.
        shared.iter().filter_map(slow_holders).max_by_key(Vec::len).into_iter().flatten().collect()
    }
}

/// Begins with the half that lies closest together, and takes in what is near it.
fn core(logs: &Logs) -> Moments {
    const PASSES: usize = 5;
    let mut logs = Vec::from_iter(logs.values().copied());
    logs.sort_by(|a, b| b.total_cmp(a));
    let width = |half: &[f64]| half[0] - half[half.len() - 1];
    let densest = logs.windows(logs.len() / 2 + 1).min_by(|a, b| width(a).total_cmp(&width(b))).unwrap_or_default();
    (0..PASSES).fold(Moments::of(densest.iter().copied()), |core, _| {
        Moments::of(logs.iter().copied().filter(|log| (log - core.mean()).abs() <= CORE_SPREADS * core.spread()))
    })
}
