//! What `compare` prints.

use serde::Serialize;

use super::ratio;
use super::summary::headline;
use super::text::{Text, cell};
use crate::judge::compare::comparison::{Compared, Comparison};
use crate::judge::compare::policy::Miss;
use crate::judge::compare::report::{FORMAT, VERSION};
use crate::judge::explain::suspects::{Likelihood, Suspect};
use crate::judge::findings::finding::Reported;
use crate::judge::verdict::{Rule, State};

#[derive(Serialize)]
pub struct Json<'a> {
    format: u64,
    /// The later report's.
    host: Option<&'a str>,
    version: &'static str,
    #[serde(flatten)]
    verdicts: Verdicts<'a>,
    findings: Vec<&'a Reported>,
    missed_limits: Vec<&'a Miss>,
}

#[derive(Serialize)]
pub struct Verdicts<'a> {
    verdicts: Vec<OfTarget<'a, VerdictJson<'a>>>,
    suspects: Vec<OfTarget<'a, &'a Suspect>>,
}

#[derive(Serialize)]
struct OfTarget<'a, T> {
    target: &'a str,
    #[serde(flatten)]
    value: T,
}

#[derive(Serialize)]
struct VerdictJson<'a> {
    workload: &'a str,
    ratio: Option<f64>,
    ratio_low: Option<f64>,
    ratio_high: Option<f64>,
    state: String,
    rule: Rule,
    change: String,
    before_bytes_per_second: Option<f64>,
    after_bytes_per_second: Option<f64>,
    sync_ratio: Option<f64>,
    sync_ratio_low: Option<f64>,
    sync_ratio_high: Option<f64>,
    before_sync_seconds: Option<f64>,
    after_sync_seconds: Option<f64>,
    note: Option<&'a str>,
}

impl<'a> VerdictJson<'a> {
    fn of(compared: &'a Compared) -> Self {
        let pair = compared.pair.as_ref();
        let (throughput, sync) = (pair.map(|pair| pair.throughput), pair.and_then(|pair| pair.sync));
        Self {
            workload: &compared.workload,
            ratio: compared.verdict.ratio,
            ratio_low: throughput.and_then(|ratio| ratio.low),
            ratio_high: throughput.and_then(|ratio| ratio.high),
            state: state_of(compared),
            rule: compared.verdict.rule,
            change: change(compared),
            before_bytes_per_second: compared.before_bytes_per_second,
            after_bytes_per_second: compared.after_bytes_per_second,
            sync_ratio: sync.map(|ratio| ratio.value),
            sync_ratio_low: sync.and_then(|ratio| ratio.low),
            sync_ratio_high: sync.and_then(|ratio| ratio.high),
            before_sync_seconds: pair.and_then(|pair| pair.before.sync_seconds),
            after_sync_seconds: pair.and_then(|pair| pair.after.sync_seconds),
            note: compared.note.as_deref(),
        }
    }
}

impl<'a> Verdicts<'a> {
    pub fn of(comparisons: &'a [Comparison]) -> Self {
        let (mut verdicts, mut suspects) = (Vec::new(), Vec::new());
        for Comparison { target, workloads: own, suspects: ranked, .. } in comparisons {
            verdicts.extend(own.iter().map(|compared| OfTarget { target, value: VerdictJson::of(compared) }));
            suspects.extend(ranked.iter().map(|value| OfTarget { target, value }));
        }
        suspects.sort_by_key(|suspect| suspect.value.likelihood != Likelihood::Likely);
        Self { verdicts, suspects }
    }
}

pub fn json<'a>(host: Option<&'a str>, comparisons: &'a [Comparison]) -> Json<'a> {
    let findings = comparisons.iter().flat_map(|each| &each.findings).collect();
    let missed_limits = comparisons.iter().flat_map(|each| &each.misses).collect();
    Json { format: FORMAT, host, version: VERSION, verdicts: Verdicts::of(comparisons), findings, missed_limits }
}

/// A cell of a matrix that had no number before, or is refused now, is called by its rule.
pub fn state_of(compared: &Compared) -> String {
    match compared.verdict.rule {
        rule @ (Rule::NoBaseline | Rule::NowRefused) => rule.to_string(),
        rule => rule.state().to_string(),
    }
}

/// What became of its throughput.
pub fn change(compared: &Compared) -> String {
    match compared.pair.as_ref().map(|pair| pair.throughput) {
        Some(ratio) if compared.verdict.state != State::Unknown => ratio::of_speed(ratio),
        Some(ratio) if compared.verdict.rule != Rule::NotComparable => {
            format!("cannot tell ({})", ratio::bounds(ratio))
        }
        _ => "cannot tell".into(),
    }
}

pub fn state(comparison: &Comparison) -> String {
    let state = comparison.state.map_or("settings only".into(), |state| state.to_string().to_uppercase());
    if comparison.is_missing_later { "MISSING from the later report".into() } else { state }
}

/// Where they are the worst that happened, and the throughput does not show it.
fn slower_syncs(comparison: &Comparison) -> Option<String> {
    let worst = comparison.symptom.worst.as_ref().filter(|worst| worst.rule == Rule::SlowerSyncs)?;
    let compared = comparison.workloads.iter().find(|compared| compared.workload == worst.workload)?;
    let sync = compared.pair.as_ref()?.sync?;
    Some(format!("a sync of {} takes {}", worst.workload, ratio::of_time(sync)))
}

/// The answer in a few words.
pub fn summary(comparison: &Comparison) -> String {
    let unknown = Vec::from_iter(comparison.open().map(|compared| compared.workload.as_str()));
    let at_best = |compared: &&Compared| compared.pair.as_ref().and_then(|pair| pair.throughput.high);
    let surely_slower = comparison.workloads.iter().filter(|each| at_best(each).is_some_and(|high| high < 1.0));
    let slowest =
        surely_slower.min_by(|a, b| a.verdict.ratio.unwrap_or(1.0).total_cmp(&b.verdict.ratio.unwrap_or(1.0)));
    let risk = comparison.findings.iter().find_map(|finding| finding.kind.risk());
    let otherwise = match (&unknown[..], slowest) {
        ([], Some(slowest)) => Some(format!("{} is {}", slowest.workload, change(slowest))),
        ([_, ..], _) if !comparison.is_missing_later => Some(format!("cannot tell for {}", unknown.join(", "))),
        _ => None,
    };
    let missed = comparison.misses.first().map(Miss::to_string);
    let speed = slower_syncs(comparison).or(headline(&comparison.symptom)).or(missed).or(otherwise);
    Vec::from_iter(speed.into_iter().chain(risk.map(|risk| format!("durability is at risk: {risk}")))).join("; ")
}

pub fn first_line(comparison: &Comparison) -> String {
    format!("{}  {}  {}", comparison.target, state(comparison), summary(comparison))
}

pub fn table(comparisons: &[Comparison]) -> Text {
    let row = |compared: &Compared| {
        vec![
            compared.workload.clone(),
            cell(compared.before_bytes_per_second, compared.speed.format()),
            cell(compared.after_bytes_per_second, compared.speed.format()),
            state_of(compared),
            change(compared),
            cell(compared.pair.as_ref().and_then(|pair| pair.sync), ratio::of_time),
        ]
    };
    let mut text = Text::default();
    for comparison in comparisons {
        text.line(first_line(comparison));
        text.lost_time(comparison.lost_time().as_ref());
        text.suspects(&comparison.suspects);
        if comparison.suspects.is_empty() && !comparison.is_missing_later {
            text.line("  no setting changed");
        }
        text.findings(&comparison.findings);
        text.misses(&comparison.misses);
        if !comparison.workloads.is_empty() {
            text.line("");
            let header = ["workload", ">before", ">after", "state", "throughput", "a sync"];
            text.table(&header, comparison.workloads.iter().map(row));
        }
        for (workloads, note) in notes(comparison) {
            text.line(format!("  unknown  {workloads}: {note}"));
        }
        text.line("");
    }
    text
}

/// Each reason for having no verdict, with its workloads.
pub fn notes(comparison: &Comparison) -> Vec<(String, &str)> {
    let mut by_note = std::collections::BTreeMap::<&str, Vec<&str>>::new();
    for compared in comparison.open() {
        if let Some(note) = &compared.note {
            by_note.entry(note).or_default().push(&compared.workload);
        }
    }
    by_note.into_iter().map(|(note, workloads)| (workloads.join(", "), note)).collect()
}
