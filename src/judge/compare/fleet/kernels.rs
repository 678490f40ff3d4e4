//! What each kernel does to the speed of like disks.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::member::{Member, Points};
use crate::judge::compare::ratio::{Estimate, Ratio};
use crate::judge::compare::result::WorkloadResult;
use crate::units;

#[derive(Debug, Serialize)]
pub struct KernelGroup {
    pub release: Option<String>,
    pub targets: usize,
    /// The others are set against this one: it has the most targets that are no outliers.
    pub is_reference: bool,
    pub effects: Vec<Effect>,
}

#[derive(Debug, Serialize)]
pub struct Effect {
    pub workload: String,
    #[serde(flatten)]
    pub ratio: Ratio,
}

/// A kernel that is surely slower than another, by its worst workload.
#[derive(Debug, Serialize)]
pub struct SlowKernel {
    pub disks: String,
    pub release: String,
    pub than: String,
    pub workload: String,
    pub ratio: f64,
}

impl std::fmt::Display for SlowKernel {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { release, than, workload, ratio, .. } = self;
        write!(formatter, "kernel {release} runs {workload} at {} of its speed under {than}", units::ratio(*ratio))
    }
}

/// Late in a rollout the reference is the new kernel, so it is held against older ones too.
pub fn slow(disks: &str, kernels: &[KernelGroup], degraded_below: f64) -> Vec<SlowKernel> {
    let Some((reference, others)) = kernels.split_first() else { return Vec::new() };
    let of_pair = |other: &KernelGroup| {
        let is_older = numbers_in(&other.release) < numbers_in(&reference.release);
        let loss = |Effect { workload, ratio }: &Effect| {
            let (slower, faster, ratio) = if ratio.high? < degraded_below {
                (other, reference, ratio.value)
            } else {
                (is_older && ratio.low? * degraded_below > 1.0).then_some((reference, other, ratio.value.recip()))?
            };
            let (release, than) = (slower.release.clone()?, faster.release.clone()?);
            Some(SlowKernel { disks: disks.into(), release, than, workload: workload.clone(), ratio })
        };
        other.effects.iter().filter_map(loss).min_by(|a, b| a.ratio.total_cmp(&b.ratio))
    };
    others.iter().filter_map(of_pair).collect()
}

/// The reference comes first.
pub fn of(members: &[Member], series: &[(&WorkloadResult, Points)], usual: &BTreeSet<usize>) -> Vec<KernelGroup> {
    let mut by_release = BTreeMap::<_, BTreeSet<usize>>::new();
    for (index, member) in members.iter().enumerate() {
        by_release.entry(&member.release).or_default().insert(index);
    }
    let mut kernels = Vec::from_iter(by_release);
    kernels.sort_by_cached_key(|(release, own)| (Reverse(own.intersection(usual).count()), numbers_in(release)));
    let mut places = vec![0; members.len()];
    for (place, (_, own)) in kernels.iter().enumerate() {
        own.iter().for_each(|index| places[*index] = place);
    }
    let group = |(place, (release, own)): (usize, (&Option<String>, BTreeSet<usize>))| KernelGroup {
        release: release.clone(),
        targets: own.len(),
        is_reference: place == 0,
        effects: Vec::new(),
    };
    let mut groups = Vec::from_iter(kernels.into_iter().enumerate().map(group));
    for (like, points) in series {
        let mut rates = vec![Vec::new(); groups.len()];
        points.iter().for_each(|(index, sample)| rates[places[*index]].push(sample.bytes_per_second));
        let Some(reference) = Estimate::of_separate(&rates[0]) else { continue };
        for (group, rates) in groups.iter_mut().zip(&rates).skip(1) {
            group.effects.extend(
                Estimate::of_separate(rates)
                    .map(|typical| Effect { workload: like.workload.clone(), ratio: Ratio::of(reference, typical) }),
            );
        }
    }
    groups
}

/// So that 6.1 comes before 6.12, and both after 5.15.
fn numbers_in(release: &Option<String>) -> Vec<u64> {
    release.iter().flat_map(|text| text.split(|c: char| !c.is_ascii_digit())).filter_map(|it| it.parse().ok()).collect()
}
