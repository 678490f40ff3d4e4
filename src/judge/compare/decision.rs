//! When the gate has measured enough, and what it then says. The verdicts are those of `compare`.

use std::time::Duration;

use serde::Serialize;

use super::comparison::{Compared, Comparison};
use super::policy::Limit;
use crate::judge::gate::Ground;
use crate::judge::verdict::{Rule, State, Verdict};

/// Each has so many runs of every workload that is still open, on new files. The wait before it lets a burst of
/// someone else's I/O pass.
pub const BATCHES: [(Duration, usize); 4] =
    [(Duration::ZERO, 6), (Duration::from_secs(2), 6), (Duration::from_secs(4), 12), (Duration::from_secs(8), 24)];
/// Two batches, so that no loss rests on one file or one moment.
const RUNS_TO_SEE_A_LOSS: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Decision {
    Passed,
    Undecided,
    Failed,
}

pub fn most_runs() -> usize {
    BATCHES.iter().map(|(_, runs)| runs).sum()
}

/// Whether more runs could still change its verdict.
fn is_open(compared: &Compared, degraded_below: f64) -> bool {
    let (scores, has_seen_enough) = (compared.scores, compared.scores.runs >= RUNS_TO_SEE_A_LOSS);
    match compared.verdict.rule {
        Rule::NotComparable => false,
        Rule::SteadyLoss | Rule::LastingDrop => !scores.show_a_loss,
        rule if rule.state() == State::Unknown => true,
        rule if rule.state().is_slow() => !has_seen_enough,
        // It has not collapsed, and may yet show a steady loss.
        _ => !has_seen_enough && (compared.verdict.ratio < Some(degraded_below) || !scores.rule_out_a_collapse),
    }
}

/// The workloads to run again. There are none once one has failed.
pub fn still_open(comparison: &Comparison) -> Vec<&str> {
    let (open, settled): (Vec<_>, Vec<_>) =
        comparison.workloads.iter().partition(|each| is_open(each, comparison.policy.degraded_below));
    let is_worse = |verdict: Verdict| verdict.state.is_slow() && verdict.rule != Rule::OverEtcdLimit;
    let has_failed = settled.iter().any(|each| is_worse(each.verdict) || each.pair.is_none());
    open.iter().filter(|_| !has_failed).map(|each| each.workload.as_str()).collect()
}

/// With the reasons for a failure. `also` are further grounds for one.
pub fn of(comparisons: &[Comparison], also: &[Ground]) -> (Decision, Vec<String>) {
    let reasons = Vec::from_iter(comparisons.iter().flat_map(|each| reasons_to_fail(each, also)));
    let decision = match comparisons.iter().flat_map(Comparison::open).next() {
        _ if !reasons.is_empty() => Decision::Failed,
        Some(_) => Decision::Undecided,
        None => Decision::Passed,
    };
    (decision, reasons)
}

/// Storage that gives no number, where it gave one before, has failed too.
fn reasons_to_fail(comparison: &Comparison, also: &[Ground]) -> Vec<String> {
    let (unmeasured, target) = (comparison.workloads.iter().filter(|each| each.pair.is_none()), &comparison.target);
    let lost = unmeasured.filter_map(|each| Some(format!("{target}: {}: {}", each.workload, each.note.as_ref()?)));
    let counts = |ground| matches!(ground, Ground::Degraded | Ground::Durability) || also.contains(&ground);
    // Nobody set etcd's limit, and a hard disk missed it before the change too.
    let of_etcd = comparison.misses.iter().find(|miss| miss.limit == Limit::Etcd && !also.contains(&Ground::Degraded));
    let is_unasked = |why: &String| of_etcd.is_some_and(|miss| miss.to_string() == *why);
    let upheld = comparison.objections().into_iter().filter(|it| counts(it.ground) && !is_unasked(&it.why));
    let mut reasons = Vec::from_iter(lost.chain(upheld.map(|objection| format!("{target}: {}", objection.why))));
    reasons.dedup();
    reasons
}
