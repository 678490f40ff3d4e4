use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use super::Ending;
use super::flags::Format;
use super::output::{self, Text, cell};
use super::report::{FORMAT, Report, ReportTarget};
use crate::config::input::read_text;
use crate::probe::result::WorkloadResult;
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

Exits 1 if a workload collapsed, or has no verdict because a side did not measure it.")]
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
struct Comparison {
    format: u64,
    verdicts: Vec<Verdict>,
    suspects: Vec<TargetSuspect>,
}

#[derive(Serialize)]
struct Verdict {
    target: String,
    workload: String,
    ratio: Option<f64>,
    /// A verdict's state, or `unknown`.
    state: String,
    before_bytes_per_second: Option<f64>,
    after_bytes_per_second: Option<f64>,
    note: Option<String>,
}

#[derive(Serialize)]
struct TargetSuspect {
    target: String,
    #[serde(flatten)]
    suspect: Suspect,
}

const UNKNOWN: &str = "unknown";

impl Args {
    pub fn run(self) -> Result<Ending> {
        let (before, after) = (read(&self.before)?, read(&self.after)?);
        let (mut comparison, mut text) = (Comparison { format: FORMAT, ..Comparison::default() }, Text::default());
        let by_name: std::collections::HashMap<_, _> =
            after.targets.iter().map(|target| (target.name(), target)).collect();
        // One target on each side is the same target, even on two hosts that name it differently.
        let only = after.targets.first().filter(|_| before.targets.len() == 1 && after.targets.len() == 1);
        let pairs: Vec<_> = before.targets.iter().map(|old| (old, by_name.get(old.name()).copied().or(only))).collect();
        ensure!(pairs.iter().any(|(_, new)| new.is_some()), "the two reports have no target in common");
        for (old, new) in pairs {
            comparison.add((&before, old), (&after, new), &mut text);
        }
        match self.format {
            Format::Table => text.print()?,
            Format::Json => output::print_json(&comparison)?,
        }
        let fails = |verdict: &Verdict| verdict.state == UNKNOWN || verdict.state == State::Collapsed.to_string();
        Ok(Ending::trouble_if(comparison.verdicts.iter().any(fails)))
    }
}

fn read(path: &Path) -> Result<Report> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        format: u64,
    }
    let text = read_text(path, MOST_REPORT_BYTES)?;
    let not_a_report = || format!("{} is not a report made with `--format json`", path.display());
    let within = |count: usize, most: usize, what: &str| {
        ensure!(count <= most, "{} has {count} {what}, over the limit of {most}", path.display());
        Ok(())
    };
    within(text.matches('{').count(), MOST_OBJECTS, "objects")?;
    let report: Report = match serde_json::from_str::<Versioned>(&text).with_context(not_a_report)?.format {
        FORMAT => serde_json::from_str(&text).with_context(not_a_report)?,
        other => bail!("{} has format {other}, and this version reads format {FORMAT}", path.display()),
    };
    if let Some(results) = report.results.as_ref().filter(|results| !results.is_empty()) {
        within(results.len(), MOST_RESULTS, "results")?;
        within(report.targets.len(), MOST_TARGETS, "targets")?;
        let names: std::collections::HashSet<_> = report.targets.iter().map(ReportTarget::name).collect();
        ensure!(names.len() == report.targets.len(), "{} names a target twice", path.display());
    }
    Ok(report)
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
    fn add(
        &mut self,
        (before, old): (&Report, &ReportTarget),
        (after, new): (&Report, Option<&ReportTarget>),
        text: &mut Text,
    ) {
        let name = new.unwrap_or(old).name();
        let changes = new
            .map(|new| {
                Settings::of(&before.kernel, &old.storage).changes_to(&Settings::of(&after.kernel, &new.storage))
            })
            .unwrap_or_default();
        let (first, mut movements) = (self.verdicts.len(), Vec::new());
        let later: std::collections::HashMap<_, _> =
            new.into_iter().flat_map(|new| after.results_of(new)).map(|result| (&result.workload, result)).collect();
        // A report of `inspect` has no results, and is compared by its settings alone.
        for result in before.results_of(old).filter(|_| after.results.is_some()) {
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
        text.line(format!("{name}  {state}  {}", symptom.headline().unwrap_or_default()));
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
