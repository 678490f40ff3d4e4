use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use serde::de::IgnoredAny;

use super::flags::Format;
use super::output::{self, Text, cell};
use super::report::{FORMAT, Report, ReportTarget};
use super::{Ending, matrix_compare};
use crate::config::input::read_text;
use crate::matrix;
use crate::probe::result::WorkloadResult;
use crate::probe::run::Outcome;
use crate::units::{self, MIB};
use crate::verdict::baseline::Sample;
use crate::verdict::compare::judge;
use crate::verdict::detector::{State, Thresholds};
use crate::verdict::settings::{Change, Settings};
use crate::verdict::suspects::{self, Movement, Suspect, Symptom};

const MOST_REPORT_BYTES: u64 = 32 * MIB;
/// An empty object is two bytes in the file and hundreds in memory.
const MOST_OBJECTS: usize = 400_000;
/// Of a report with results, in which each target is matched with each result.
const MOST_TARGETS: usize = 4096;
const MOST_RESULTS: usize = 20_000;

/// Judge one JSON report against an earlier one, and rank what changed
#[derive(clap::Args)]
#[command(after_help = "\
Example, to gate an upgrade:
  diskprobe probe /data/probe --suite upgrade --format json > before.json
  (upgrade and reboot)
  diskprobe probe /data/probe --suite upgrade --format json > after.json
  diskprobe compare before.json after.json

Exits 1 if a workload collapsed, or has no verdict because a side did not measure it, or if a setup of a
matrix is now refused.")]
pub struct Args {
    /// A JSON report of `probe`, `inspect` or `matrix`
    before: PathBuf,
    /// A later report of the same command
    after: PathBuf,
    /// How to print the report
    #[arg(long, default_value = "table", ignore_case = true)]
    format: Format,
}

#[derive(Default, Serialize)]
pub struct Comparison {
    format: u64,
    pub verdicts: Vec<Verdict>,
    pub suspects: Vec<TargetSuspect>,
}

#[derive(Default, Serialize)]
pub struct Verdict {
    pub target: String,
    pub workload: String,
    pub ratio: Option<f64>,
    /// A verdict's state, or why there is none.
    pub state: String,
    pub before_bytes_per_second: Option<f64>,
    pub after_bytes_per_second: Option<f64>,
    pub note: Option<String>,
}

#[derive(Serialize)]
pub struct TargetSuspect {
    target: String,
    #[serde(flatten)]
    pub suspect: Suspect,
}

pub const UNKNOWN: &str = "unknown";

enum Input {
    Targets(Report),
    Matrix(matrix::report::Report),
}

impl Args {
    pub fn run(self) -> Result<Ending> {
        let mut comparison = Comparison { format: FORMAT, ..Comparison::default() };
        let text = match (read(&self.before)?, read(&self.after)?) {
            (Input::Targets(before), Input::Targets(after)) => compare_targets(&before, &after, &mut comparison)?,
            (Input::Matrix(before), Input::Matrix(after)) => matrix_compare::compare(&before, &after, &mut comparison)?,
            _ => bail!("a report of `matrix` can only be compared with another"),
        };
        match self.format {
            Format::Table => text.print()?,
            Format::Json => output::print_json(&comparison)?,
        }
        let fails = |verdict: &Verdict| {
            [UNKNOWN, matrix_compare::NOW_REFUSED, &State::Collapsed.to_string()].contains(&verdict.state.as_str())
        };
        Ok(Ending::trouble_if(comparison.verdicts.iter().any(fails)))
    }
}

fn compare_targets(before: &Report, after: &Report, comparison: &mut Comparison) -> Result<Text> {
    let mut text = Text::default();
    let by_name: std::collections::HashMap<_, _> = after.targets.iter().map(|target| (target.name(), target)).collect();
    // One target on each side is the same target, even on two hosts that name it differently.
    let only = after.targets.first().filter(|_| before.targets.len() == 1 && after.targets.len() == 1);
    let pairs: Vec<_> = before.targets.iter().map(|old| (old, by_name.get(old.name()).copied().or(only))).collect();
    ensure!(pairs.iter().any(|(_, new)| new.is_some()), "the two reports have no target in common");
    for (old, new) in pairs {
        comparison.add((before, old), (after, new), &mut text);
    }
    Ok(text)
}

fn read(path: &Path) -> Result<Input> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        format: u64,
        cells: Option<IgnoredAny>,
    }
    let text = read_text(path, MOST_REPORT_BYTES)?;
    let not_a_report = || format!("{} is not a report made with `--format json`", path.display());
    let within = |count: usize, most: usize, what: &str| {
        ensure!(count <= most, "{} has {count} {what}, over the limit of {most}", path.display());
        Ok(())
    };
    within(text.matches('{').count(), MOST_OBJECTS, "objects")?;
    let Versioned { format, cells } = serde_json::from_str(&text).with_context(not_a_report)?;
    ensure!(format == FORMAT, "{} has format {format}, and this version reads format {FORMAT}", path.display());
    if cells.is_some() {
        let report: matrix::report::Report = serde_json::from_str(&text).with_context(not_a_report)?;
        within(report.setups.len(), matrix::plan::MOST_SETUPS, "setups")?;
        within(report.cells.len(), matrix::plan::MOST_RUNS, "cells")?;
        return Ok(Input::Matrix(report));
    }
    let report: Report = serde_json::from_str(&text).with_context(not_a_report)?;
    if let Some(results) = report.results.as_ref().filter(|results| !results.is_empty()) {
        within(results.len(), MOST_RESULTS, "results")?;
        within(report.targets.len(), MOST_TARGETS, "targets")?;
        let names: std::collections::HashSet<_> = report.targets.iter().map(ReportTarget::name).collect();
        ensure!(names.len() == report.targets.len(), "{} names a target twice", path.display());
    }
    Ok(Input::Targets(report))
}

fn sample(result: &WorkloadResult) -> Option<Sample> {
    let runs: Vec<_> = result.runs.iter().filter_map(|run| Sample::of(run, Duration::ZERO)).collect();
    Some(Sample {
        bytes_per_second: result.bytes_per_second.filter(|rate| *rate > 0.0 && result.outcome.has_number())?,
        flushes_per_sync: result.flushes_per_sync,
        ..Sample::median(&runs).unwrap_or_default()
    })
}

/// The movement, or why there can be no verdict.
fn movement(old: &WorkloadResult, new: Option<&WorkloadResult>, changes: &[Change]) -> Result<Movement, String> {
    let new = new.ok_or("it is missing from the later report")?;
    let measured = |result: &WorkloadResult, side| {
        sample(result).ok_or(format!("the {side} report has no number for it ({})", result.outcome))
    };
    let (before, after) = (measured(old, "earlier")?, measured(new, "later")?);
    if old.description.as_ref().zip(new.description.as_ref()).is_some_and(|(old, new)| old != new) {
        return Err("its definition differs between the reports".into());
    }
    let timing = old.runs.iter().find_map(|run| run.timing.as_ref());
    let writes = timing.map_or(!old.workload.contains("read"), |timing| timing.written_bytes > 0);
    let cause_known = changes.iter().any(|change| suspects::decides_speed(change, writes));
    let spread = old.spread.unwrap_or(0.0).max(new.spread.unwrap_or(0.0));
    let state = judge(&before, &after, spread, cause_known, &Thresholds::default());
    let state = state.ok_or("the host was far busier in one report, which may explain the difference; probe again")?;
    Ok(Movement { workload: old.workload.clone(), writes, state, before, after })
}

impl Comparison {
    /// Returns the target's headline.
    pub fn add(
        &mut self,
        (before, old): (&Report, &ReportTarget),
        (after, new): (&Report, Option<&ReportTarget>),
        text: &mut Text,
    ) -> String {
        let name = new.unwrap_or(old).name();
        let changes = new
            .map(|new| {
                Settings::of(&before.kernel, &old.storage).changes_to(&Settings::of(&after.kernel, &new.storage))
            })
            .unwrap_or_default();
        let (first, mut movements) = (self.verdicts.len(), Vec::new());
        let later: std::collections::HashMap<_, _> =
            new.into_iter().flat_map(|new| after.results_of(new)).map(|result| (&result.workload, result)).collect();
        // An earlier report of `inspect` has no results, and is compared by its settings alone.
        let earlier: std::collections::HashSet<_> = before.results_of(old).map(|result| &result.workload).collect();
        let mut only_later: Vec<_> =
            later.keys().filter(|workload| before.results.is_some() && !earlier.contains(*workload)).collect();
        only_later.sort();
        let never_run = |workload: &&String| WorkloadResult {
            workload: workload.to_string(),
            outcome: Outcome::Skipped,
            ..WorkloadResult::default()
        };
        let only_later: Vec<_> = only_later.into_iter().map(never_run).collect();
        for result in before.results_of(old).chain(&only_later) {
            let later = later.get(&result.workload).copied();
            let moved = movement(result, later, &changes);
            let (was, is) = (
                sample(result).map(|sample| sample.bytes_per_second),
                later.and_then(sample).map(|sample| sample.bytes_per_second),
            );
            self.verdicts.push(Verdict {
                target: name.into(),
                workload: result.workload.clone(),
                ratio: was.zip(is).map(|(was, is)| is / was),
                state: moved.as_ref().map_or(UNKNOWN.into(), |moved| moved.state.to_string()),
                before_bytes_per_second: was,
                after_bytes_per_second: is,
                note: moved.as_ref().err().cloned(),
            });
            movements.extend(moved);
        }
        let symptom = Symptom::of(&movements);
        let suspects = symptom.rank(changes, &[], &new.unwrap_or(old).storage);
        let verdicts = &self.verdicts[first..];
        let state = match movements.iter().map(|moved| moved.state).max() {
            _ if new.is_none() => "MISSING from the later report".into(),
            Some(state) if state.has_moved() || movements.len() == verdicts.len() => state.to_string().to_uppercase(),
            _ if verdicts.is_empty() => "settings only".into(),
            _ => UNKNOWN.to_uppercase(),
        };
        let headline = format!("{name}  {state}  {}", symptom.headline().unwrap_or_default());
        text.line(&headline);
        text.suspects(&suspects);
        if suspects.is_empty() && new.is_some() {
            text.line("  no setting changed");
        }
        if !verdicts.is_empty() {
            text.line("");
            text.table(&["workload", ">before", ">after", ">ratio", "state", ""], verdicts.iter().map(Verdict::row));
        }
        text.line("");
        self.suspects.extend(suspects.into_iter().map(|suspect| TargetSuspect { target: name.into(), suspect }));
        headline
    }
}

impl Verdict {
    fn row(&self) -> Vec<String> {
        vec![
            self.workload.clone(),
            cell(self.before_bytes_per_second, units::rate),
            cell(self.after_bytes_per_second, units::rate),
            cell(self.ratio, units::ratio),
            self.state.clone(),
            self.note.clone().unwrap_or_default(),
        ]
    }
}
