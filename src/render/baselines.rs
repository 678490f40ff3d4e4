//! What `baseline` and its subcommands print.

use serde::Serialize;

use super::text::{Text, cell};
use super::view::Status;
use crate::judge::compare::report::FORMAT;
use crate::judge::explain::changes::Change;
use crate::judge::findings::finding::baseline_command;
use crate::judge::monitor::accept::Acceptance;
use crate::judge::monitor::assessment::HeartbeatAssessment;
use crate::judge::monitor::assessment::{Assessment, WorkloadAssessment};
use crate::judge::verdict::Rule;
use crate::units;

#[derive(Serialize)]
pub struct Baselines<'a> {
    format: u64,
    targets: Vec<TargetBaselines<'a>>,
}

#[derive(Serialize)]
struct TargetBaselines<'a> {
    name: &'a str,
    path: &'a str,
    baseline_kernel: Option<&'a str>,
    changes: &'a [Change],
    replaced: Option<f64>,
    workloads: &'a [WorkloadAssessment],
    heartbeat: Option<&'a HeartbeatAssessment>,
}

impl<'a> Baselines<'a> {
    pub fn of(status: &'a Status) -> Self {
        let target = |target: &'a Assessment| TargetBaselines {
            name: &target.name,
            path: &target.path,
            baseline_kernel: target.baseline_kernel.as_deref(),
            changes: &target.changes,
            replaced: target.replaced,
            workloads: &target.workloads,
            heartbeat: target.heartbeat.as_ref(),
        };
        Self { format: FORMAT, targets: status.assessments().map(target).collect() }
    }

    pub fn table(&self) -> Text {
        let mut text = Text::default();
        for target in &self.targets {
            let kernel = target.baseline_kernel.map(|kernel| format!("normal under kernel {kernel}"));
            text.line(format!("{}  {}", target.name, kernel.unwrap_or_default()));
            target.changes.iter().for_each(|change| text.line(format!("  changed  {change}")));
            let row = |workload: &WorkloadAssessment| {
                let stage = if workload.baseline_frozen { "frozen" } else { "being refined" };
                vec![
                    workload.workload.clone(),
                    cell(workload.baseline_bytes_per_second, workload.speed().format()),
                    cell(workload.baseline_spread, |spread| format!("{:.0}%", spread * 100.0)),
                    cell(workload.replaced_baseline_bytes_per_second, workload.speed().format()),
                    workload
                        .runs_to_learn
                        .map_or(stage.into(), |runs| format!("{} to learn", units::count(runs, "more run"))),
                ]
            };
            text.table(&["workload", ">baseline", ">spread", ">undo gives", ""], target.workloads.iter().map(row));
            target.heartbeat.iter().for_each(|heartbeat| text.line(tail(heartbeat)));
            target
                .replaced
                .iter()
                .for_each(|time| text.line(format!("  last replaced at {}", units::timestamp(*time))));
            text.line("");
        }
        text
    }
}

fn tail(heartbeat: &HeartbeatAssessment) -> String {
    let [median, p99] =
        [heartbeat.baseline_p50_seconds, heartbeat.baseline_p99_seconds].map(|each| cell(each, units::latency));
    let stage = if heartbeat.baseline_frozen { "frozen" } else { "being refined" };
    let now = heartbeat.beats_to_learn.map_or(format!("median {median}, p99 {p99}, {stage}"), |beats| {
        format!("{} to learn", units::count(beats, "more beat"))
    });
    let undo = heartbeat
        .replaced_baseline_p50_seconds
        .map(|median| format!("; undo gives a median of {}", units::latency(median)));
    let is_over = heartbeat.verdict.rule == Rule::OverCeiling;
    let ceiling = if is_over { "; it is over its ceiling, which only the config can change" } else { "" };
    format!("  heartbeat: {now}{}{ceiling}", undo.unwrap_or_default())
}

/// Each workload with its old baseline and its new one.
fn moves<'a>(text: &mut Text, rows: impl Iterator<Item = (&'a WorkloadAssessment, Option<f64>, Option<f64>)>) {
    let row = |(workload, old, new): (&WorkloadAssessment, Option<f64>, Option<f64>)| {
        let moved = if old == new {
            old.map(|_| "kept".into())
        } else {
            old.zip(new).map(|(old, new)| units::ratio(new / old))
        };
        let speed = workload.speed().format();
        vec![workload.workload.clone(), cell(old, speed), cell(new, speed), moved.unwrap_or_default()]
    };
    text.table(&["workload", ">old", ">new", ""], rows.map(row));
}

fn way_back(target: &str) -> String {
    format!("; {} takes it back", baseline_command("undo", target))
}

pub fn acceptance(status: &Status) -> Text {
    let mut text = Text::default();
    for Assessment { name, acceptance, workloads, heartbeat, .. } in status.assessments() {
        match acceptance {
            Some(Acceptance::Accepted(moved)) => {
                let has_moved = moved.iter().any(|each| each.before.is_some() && each.before != each.after);
                let undo = if has_moved { way_back(name) } else { String::new() };
                text.line(format!("{name}: accepted from fresh runs{undo}"));
                moves(
                    &mut text,
                    workloads.iter().zip(moved).map(|(workload, moved)| (workload, moved.before, moved.after)),
                );
                heartbeat.iter().for_each(|heartbeat| text.line(tail(heartbeat)));
                for workload in workloads.iter().filter(|workload| workload.verdict.rule == Rule::UnderFloor) {
                    text.line(format!(
                        "  {} is still below its floor, which only the config can change",
                        workload.workload
                    ));
                }
            }
            Some(Acceptance::Refused(why)) => text.line(format!("{name}: refused, and no baseline changed: {why}")),
            None => text.line(format!("{name}: interrupted by a restart of the daemon")),
        }
    }
    text
}

pub fn reset(before: &Status, after: &Status) -> Text {
    replacement(before, after, |earlier| format!("learning again{}", way_back(&earlier.name)))
}

pub fn undo(before: &Status, after: &Status) -> Text {
    replacement(before, after, |earlier| {
        format!("took back the command of {}", cell(earlier.replaced, units::timestamp))
    })
}

fn replacement(before: &Status, after: &Status, what: impl Fn(&Assessment) -> String) -> Text {
    let mut text = Text::default();
    for target in after.assessments() {
        let Some(earlier) = before.assessments().find(|earlier| earlier.name == target.name) else { continue };
        text.line(format!("{}: {}", target.name, what(earlier)));
        let rows = earlier.workloads.iter().zip(&target.workloads);
        moves(&mut text, rows.map(|(old, new)| (new, old.baseline_bytes_per_second, new.baseline_bytes_per_second)));
        target.heartbeat.iter().for_each(|heartbeat| text.line(tail(heartbeat)));
    }
    text
}
