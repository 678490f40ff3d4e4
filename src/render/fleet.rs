//! What `fleet` prints.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::ratio;
use super::text::{Text, cell};
use crate::judge::compare::fleet::kernels::{Effect, KernelGroup};
use crate::judge::compare::fleet::odd::LEAST_PEERS;
use crate::judge::compare::fleet::{GroupSummary, Outlier, Survey, Typical};
use crate::judge::verdict::State;
use crate::probe::workload::{Speed, WorkloadSpec};
use crate::units;

/// Of each list of hosts. The JSON has all.
const MOST_LISTED: usize = 20;

#[derive(Debug, Default, Serialize)]
pub struct FleetReport {
    pub format: u64,
    /// It is of no one host.
    pub host: (),
    pub version: &'static str,
    /// How many were read.
    pub reports: usize,
    #[serde(flatten)]
    pub survey: Survey,
    pub skipped: Vec<Skipped>,
}

#[derive(Debug, Serialize)]
pub struct Skipped {
    pub file: String,
    pub why: String,
}

pub fn table(FleetReport { reports, survey, .. }: &FleetReport) -> Text {
    let mut text = Text::default();
    let worst = worst_of_each(&survey.outliers);
    let targets = units::count(survey.groups.iter().map(|group| group.targets).sum(), "target");
    text.line(format!(
        "{} among {targets} in {}",
        units::count(worst.len(), "outlier"),
        units::count(*reports, "report")
    ));
    survey.slow_kernels.iter().for_each(|slow| text.line(format!("{slow}, on {}", slow.disks)));
    for group in &survey.groups {
        text.line("");
        text.line(format!("{}  {}", group.disks, units::count(group.targets, "target")));
        if group.targets < LEAST_PEERS {
            text.line(format!("  too few to find an outlier among: that takes {LEAST_PEERS}"));
        }
        outliers(&mut text, worst.iter().copied().filter(|each| each.disks == group.disks));
        text.line("");
        typical_speeds(&mut text, group);
    }
    text.line("");
    let mut complained_of = BTreeSet::new();
    let firsts = survey.complaints.iter().filter(|each| complained_of.insert((&each.host, &each.value.target)));
    let complaints = firsts.map(|each| format!("{} {} ({})", each.host, each.value.target, each.value.message));
    list(&mut text, "by its own report", complaints.collect());
    for (label, left_out) in [("no number", &survey.unmeasured), ("too few measured alike", &survey.uncompared)] {
        list(&mut text, label, left_out.iter().map(|each| format!("{} {}", each.host, each.value.target)).collect());
    }
    let mut by_kind = BTreeMap::<_, Vec<String>>::new();
    for each in &survey.findings {
        by_kind.entry(each.value.kind).or_default().push(format!("{} {}", each.host, each.value.target));
    }
    by_kind.into_iter().for_each(|(kind, targets)| list(&mut text, &format!("finding {kind}"), targets));
    text
}

fn worst_of_each(outliers: &[Outlier]) -> Vec<&Outlier> {
    let (mut furthest_first, mut seen) = (Vec::from_iter(outliers), BTreeSet::new());
    furthest_first.sort_by(|a, b| b.ratio().ln().abs().total_cmp(&a.ratio().ln().abs()));
    furthest_first.into_iter().filter(|each| seen.insert((&each.host, &each.target))).collect()
}

/// Those with the same suspects stand together.
fn outliers<'a>(text: &mut Text, worst: impl Iterator<Item = &'a Outlier>) {
    let mut by_cause = BTreeMap::<_, Vec<&Outlier>>::new();
    for each in worst {
        let causes = BTreeSet::from_iter(each.suspects.iter().map(|suspect| suspect.change.to_string()));
        by_cause.entry((each.verdict.state == State::Faster, causes)).or_default().push(each);
    }
    let row = |each: &&Outlier| {
        let note = if each.verdict.state == State::Unknown { "busy, which may explain it" } else { "" };
        let (state, rate) = (each.verdict.state.to_string().to_uppercase(), each.speed.show(each.bytes_per_second));
        vec![
            each.host.clone(),
            each.target.clone(),
            state,
            each.workload.clone(),
            rate,
            units::ratio(each.ratio()),
            note.into(),
        ]
    };
    for like in by_cause.values() {
        text.line("");
        text.table(
            &["host", "target", "state", "worst workload", ">speed", ">of typical", ""],
            like.iter().take(MOST_LISTED).map(row),
        );
        if like.len() > MOST_LISTED {
            text.line(format!("  and {} more", like.len() - MOST_LISTED));
        }
        text.suspects(&like[0].suspects);
        if like[0].suspects.is_empty() {
            text.line(format!("  no setting separates {} from the rest", if like.len() == 1 { "it" } else { "them" }));
        }
    }
}

fn typical_speeds(text: &mut Text, group: &GroupSummary) {
    let mut ways = BTreeMap::<&str, usize>::new();
    group.workloads.iter().for_each(|each| *ways.entry(&each.workload).or_default() += 1);
    let row = |each: &Typical| {
        let spread = cell(each.spread, |spread| format!("{:.0}%", 100.0 * spread));
        let below = cell(each.outlier_below, units::ratio);
        let words = each.description.clone().into_iter().chain(each.spec.as_ref().map(WorkloadSpec::describe_extent));
        let way = if ways[&*each.workload] > 1 { Vec::from_iter(words).join("; ") } else { String::new() };
        let speed = Speed::of_name(&each.workload, each.spec.as_ref()).show(each.bytes_per_second);
        vec![each.workload.clone(), speed, spread, below, each.targets.to_string(), way]
    };
    text.table(&["workload", ">typical", ">spread", ">outlier under", ">targets", ""], group.workloads.iter().map(row));
    text.line("");
    let distance = |effect: &Effect| effect.ratio.value.ln().abs();
    let row = |kernel: &KernelGroup| {
        let largest = kernel.effects.iter().max_by(|a, b| distance(a).total_cmp(&distance(b)));
        let effect = cell(largest, |effect| format!("{} {}", effect.workload, ratio::of_speed(effect.ratio)));
        let effect = if kernel.is_reference { "the reference".into() } else { effect };
        vec![kernel.release.clone().unwrap_or("unknown".into()), kernel.targets.to_string(), effect]
    };
    text.table(&["kernel", ">targets", "largest effect"], group.kernels.iter().take(MOST_LISTED).map(row));
}

fn list(text: &mut Text, label: &str, mut targets: Vec<String>) {
    targets.dedup();
    let more = targets.len().saturating_sub(MOST_LISTED);
    targets.truncate(MOST_LISTED);
    targets.extend((more > 0).then(|| format!("and {more} more")));
    if !targets.is_empty() {
        text.line(format!("{label}: {}", targets.join(", ")));
    }
}
