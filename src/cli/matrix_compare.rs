//! Two matrix reports, cell by cell. Each setup is judged as a target of `probe` would be.

use anyhow::{Result, ensure};

use super::compare::{Comparison, UNKNOWN, Verdict};
use super::matrix_table;
use super::output::Text;
use super::report::{Report, ReportTarget};
use crate::matrix::report::{Report as Matrix, SetupResult};
use crate::units;
use crate::verdict::suspects::Likelihood;

/// The state of a cell that the later kernel or mkfs refuses, and the earlier one took.
pub const NOW_REFUSED: &str = "now_refused";
/// Of a cell that had no number before, so that there is nothing to lose.
const NO_BASELINE: &str = "no_baseline";

fn as_probe(matrix: &Matrix, setup: &SetupResult) -> Report {
    let results = matrix.cells_on(setup).filter_map(|cell| cell.result.clone());
    Report::of_results(&matrix.kernel, ReportTarget::new(&setup.name, &setup.storage), results.collect())
}

pub fn compare(before: &Matrix, after: &Matrix, comparison: &mut Comparison) -> Result<Text> {
    let later = |old: &SetupResult| after.setups.iter().find(|new| new.name == old.name);
    ensure!(before.setups.iter().any(|old| later(old).is_some()), "the two reports have no setup in common");
    let (mut text, mut rows, mut quiet) = (Text::default(), Vec::new(), 0);
    text.line(format!("before   {}", before.conditions()));
    text.line(format!("after    {}", after.conditions()));
    text.line("");
    for old in &before.setups {
        let (first_verdict, first_suspect) = (comparison.verdicts.len(), comparison.suspects.len());
        let new = later(old);
        let headline = match (&old.refused, new.and_then(|new| new.refused.as_ref())) {
            (None, None) => {
                let (was, is) = (as_probe(before, old), as_probe(after, new.unwrap_or(old)));
                comparison.add((&was, &was.targets[0]), (&is, new.map(|_| &is.targets[0])), &mut Text::default())
            }
            (was_refused, is_refused) => {
                let state = if was_refused.is_some() { NO_BASELINE } else { NOW_REFUSED };
                let why = was_refused.as_ref().or(is_refused);
                comparison.verdicts.extend(before.cells_on(old).map(|cell| Verdict {
                    target: old.name.clone(),
                    workload: cell.workload.clone(),
                    state: state.into(),
                    before_bytes_per_second: cell.rate(),
                    note: why.cloned(),
                    ..Verdict::default()
                }));
                format!("{}  NOW REFUSED  {}", old.name, why.map_or("", String::as_str))
            }
        };
        let verdicts = &mut comparison.verdicts[first_verdict..];
        for (verdict, cell) in verdicts.iter_mut().zip(before.cells_on(old)) {
            if cell.rate().is_none() && !cell.went_wrong() {
                verdict.state = NO_BASELINE.into();
            }
        }
        rows.push([old.name.clone()].into_iter().chain(verdicts.iter().map(ratio)).collect());
        if verdicts.iter().all(|verdict| ["healthy", NO_BASELINE].contains(&verdict.state.as_str())) {
            quiet += 1;
            continue;
        }
        text.line(headline);
        text.suspects(&Vec::from_iter(comparison.suspects[first_suspect..].iter().map(|each| each.suspect.clone())));
        moves(&mut text, (before, old), (after, new));
        for verdict in verdicts.iter().filter(|verdict| verdict.state == UNKNOWN && new.is_some()) {
            text.line(format!("  unknown  {}: {}", verdict.workload, verdict.note.as_deref().unwrap_or_default()));
        }
        text.line("");
    }
    comparison.suspects.sort_by_key(|each| each.suspect.likelihood != Likelihood::Likely);
    text.line(format!("{quiet} of {} setups did not move", before.setups.len()));
    text.line("");
    matrix_table::grid(&mut text, "after / before", &before.workloads, rows);
    Ok(text)
}

fn ratio(verdict: &Verdict) -> String {
    match (verdict.ratio.map(units::ratio), verdict.state.as_str()) {
        (Some(ratio), "healthy") => ratio,
        (Some(ratio), state) => format!("{state} {ratio}"),
        (None, NO_BASELINE) => "-".into(),
        (None, state) => state.replace('_', " "),
    }
}

/// The cells that went from the fast cluster to the slow one, or back.
fn moves(text: &mut Text, (before, old): (&Matrix, &SetupResult), (after, new): (&Matrix, Option<&SetupResult>)) {
    for is in new.into_iter().flat_map(|new| after.cells_on(new)) {
        let was = before.cells_on(old).find(|was| was.workload == is.workload).and_then(|was| was.cluster.as_deref());
        if let Some((was @ "fast", now @ "slow") | (was @ "slow", now @ "fast")) = was.zip(is.cluster.as_deref()) {
            text.line(format!("  cluster  {} went from {was} to {now}", is.workload));
        }
    }
}
