//! Measuring now.

use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};

use super::inspect;
use crate::config::Target;
use crate::host::snapshot::Snapshot;
use crate::host::text;
use crate::judge::compare::effort::Effort;
use crate::judge::compare::report::Report;
use crate::judge::compare::result::WorkloadResult;
use crate::probe::job::Round;
use crate::probe::placement::Placement;
use crate::probe::run::Run;
use crate::probe::workload::{Workload, WorkloadSpec};
use crate::probe::{once, round};

pub async fn measure(targets: &[Target], effort: Effort, is_brief: bool, mut snapshot: Snapshot) -> Result<Report> {
    let mut plans = Vec::new();
    for target in targets {
        let placement = inspect::place(target, &mut snapshot).await?;
        plans.push((target, target.workloads_for(placement.location.block_device.is_some()), placement));
    }
    let total = plans.iter().map(|(_, workloads, _)| workloads.len() as u64 * u64::from(effort.most_rounds())).sum();
    let progress = progress_bar(total)?;
    let (mut report, mut all) = (inspect::new_report(&snapshot), Vec::new());
    for (target, workloads, placement) in plans {
        let plan = round::plan(&target.path, &placement, workloads.clone(), &target.limits, None, &snapshot.roots);
        let runs = repeat(Round { is_brief, ..plan }, &placement, target.limits.stall_after, effort, &progress).await;
        let runs = Vec::from_iter(&runs);
        report.add(&target.name, text::from_path(&target.path), placement, &runs);
        all.extend(results(target, &workloads, is_brief, &runs));
    }
    progress.finish_and_clear();
    report.results = Some(all);
    report.compare_siblings();
    Ok(report)
}

pub fn progress_bar(runs: u64) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{bar:32} {pos}/{len} runs  {elapsed}  {msg}")?;
    Ok(ProgressBar::new(runs).with_style(style).with_message("writing scratch files"))
}

pub fn results(target: &Target, workloads: &[Workload], is_brief: bool, runs: &[&Run]) -> Vec<WorkloadResult> {
    let result = |workload: &Workload| WorkloadResult {
        is_brief: is_brief && workload.in_brief().is_some(),
        ..WorkloadResult::of(&target.name, WorkloadSpec::new(workload, target.limits.file_size), runs)
    };
    workloads.iter().map(result).collect()
}

/// Round after round, so that a slow minute falls on every workload alike.
async fn repeat(
    round: Round,
    placement: &Placement,
    stall_after: Duration,
    effort: Effort,
    progress: &ProgressBar,
) -> Vec<Run> {
    let (started, workloads) = (Instant::now(), &round.workloads);
    let (most, mut all, mut is_enough) = (workloads.len() * effort.most_rounds() as usize, Vec::new(), false);
    while all.len() < most && !is_enough {
        let rest = workloads.iter().cycle().take(most).skip(all.len()).cloned().collect();
        let earlier = all.len();
        let runs =
            once::run(Round { workloads: rest, ..round.clone() }, placement.refusal.clone(), stall_after, |run| {
                progress.set_message(run.workload.clone());
                progress.inc(1);
                all.push(run.clone());
                is_enough |= effort.is_enough(workloads, &all, started.elapsed());
                is_enough || effort.wants_new_files(workloads, &all, started.elapsed())
            })
            .await;
        // They also hold those that could not run.
        all.splice(earlier.., runs);
    }
    all
}
