//! A probe's report for a terminal.

use std::collections::BTreeSet;

use super::output::{Text, cell};
use super::report::{Report, ReportTarget};
use crate::probe::result::WorkloadResult;
use crate::probe::run::Outcome;
use crate::units;

pub fn write_storage(text: &mut Text, target: &ReportTarget) {
    let storage = &target.storage;
    let disks: Vec<_> = storage
        .disks
        .iter()
        .map(|disk| {
            format!("{} ({})", disk.name, disk.write_cache.map_or("cache unknown".into(), |mode| mode.to_string()))
        })
        .collect();
    let facts = [
        storage
            .mountpoint
            .as_ref()
            .zip(storage.fstype.as_ref())
            .map(|(mountpoint, fstype)| format!("{fstype} on {mountpoint}, barriers {}", storage.barriers)),
        Some(if disks.is_empty() { "disks unknown".into() } else { disks.join(", ") }),
        storage.link_ceiling_bytes_per_second.map(|ceiling| format!("link ceiling {}", units::rate(ceiling))),
    ];
    text.line(format!("{}  {}", target.name(), facts.into_iter().flatten().collect::<Vec<_>>().join(", ")));
}

fn row(result: &WorkloadResult) -> Vec<String> {
    vec![
        result.workload.clone(),
        cell(result.bytes_per_second, units::rate),
        cell(result.spread, |spread| format!("{:.0}%", spread * 100.0)),
        cell(result.operations_per_second, |rate| format!("{rate:.0}")),
        cell(result.p50_seconds, units::latency),
        cell(result.p99_seconds, units::latency),
        cell(result.sync_seconds, units::latency),
        cell(result.flushes_per_sync, |flushes| format!("{flushes:.2}")),
        cell(result.device_bytes_per_second, units::rate),
        if result.outcome == Outcome::Measured {
            String::new()
        } else {
            format!("{} ({})", result.outcome, result.reason)
        },
    ]
}

pub fn render(report: &Report) -> Text {
    let mut text = Text::default();
    report.write_kernel(&mut text);
    for target in &report.targets {
        text.line("");
        write_storage(&mut text, target);
        let header =
            ["workload", ">throughput", ">spread", ">IOPS", ">p50", ">p99", ">sync", ">flushes/sync", ">device", ""];
        match report.durability.iter().find(|ladder| ladder.target == target.name()) {
            Some(ladder) => ladder.write(&mut text),
            None => text.table(&header, report.results_of(target).map(row)),
        }
        let is_finding =
            |message: &String| report.findings_of(target).any(|finding| finding.message.ends_with(message));
        let mut said = BTreeSet::new();
        for result in report.results_of(target) {
            if let Some(message) =
                result.message.as_ref().filter(|message| !is_finding(message) && said.insert(result.reason))
            {
                text.line(format!("  {:<8} {message}", result.outcome));
            }
        }
        text.findings(report.findings_of(target));
    }
    text
}
