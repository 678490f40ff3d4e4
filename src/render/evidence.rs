//! One page to send to a vendor or a kernel list. It needs nothing outside itself.

use maud::{Markup, html};

use super::chart::{self, Figure, Timeline};
use super::text::cell;
use super::view::{Status, TargetStatus};
use super::{compare, filesystems, fio, incidents, page, ratio, sections, users};
use crate::host::kernel::Kernel;
use crate::judge::compare::comparison::{Compared, Comparison, match_targets};
use crate::judge::compare::report::{Report, ReportTarget, VERSION};
use crate::judge::compare::result::WorkloadResult;
use crate::judge::explain::symptom::Symptom;
use crate::judge::monitor::assessment::Assessment;
use crate::judge::monitor::notes::{Note, NoteKind};
use crate::probe::run::{Outcome, Run};
use crate::probe::workload::WorkloadSpec;
use crate::store::charts::{Chart, Point};
use crate::units::{self, latency};

fn conditions(host: Option<&str>, time: f64, kernel: &Kernel) -> String {
    let (host, release) = (host.unwrap_or("an unnamed host"), kernel.release.as_deref().unwrap_or("unknown"));
    format!("{host} at {}, kernel {release}, PTI {}", units::timestamp(time), kernel.pti)
}

fn document(lines: &[String], targets: Markup) -> String {
    let body = html! {
        header { h1 { "Storage report" } span.quiet { "diskprobe " (VERSION) } }
        @for line in lines { p.quiet { (line) } }
        (targets)
    };
    sections::document("Storage report", html! {}, body)
}

fn figures<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Markup {
    html! {
        table.figures {
            tr { @for title in header { th { (title) } } }
            @for row in rows { tr { @for value in row { td { (value) } } } }
        }
    }
}

/// Of the workloads that moved, or of all if none did.
fn reproduction(specs: Vec<WorkloadSpec>, has_moved: impl Fn(&str) -> bool) -> Markup {
    let moved = Vec::from_iter(specs.iter().filter(|spec| has_moved(&spec.workload.name)).cloned());
    html! {
        @if let Some(job) = fio::job(if moved.is_empty() { &specs } else { &moved }) {
            h3 { "To reproduce it with fio" }
            p.quiet { "Save this as " code { "job.fio" } ", and run " code { "fio job.fio" } " in a folder on the same storage. It removes the files that it writes." }
            pre.fio { (job) }
        } @else if !moved.is_empty() {
            p.quiet { "fio has no equal of the workloads that moved, so there is no job for it." }
        }
    }
}

pub fn of_status(status: &Status) -> String {
    let lines = [vec![conditions(status.host.as_deref(), status.time, &status.kernel)], status.warnings()].concat();
    document(
        &lines,
        html! {
            @for target in &status.targets { (of_target(target, status.time)) }
            (filesystems::section(&status.filesystems))
            (incidents::section(&status.incidents))
        },
    )
}

fn of_target(TargetStatus { assessment: target, summary, charts, .. }: &TargetStatus, now: f64) -> Markup {
    let charts = charts.clone().unwrap_or_default();
    let workloads = target.workloads.iter().filter_map(|workload| workload.spec.clone()).collect();
    let has_moved =
        |name: &str| target.workloads.iter().any(|each| each.workload == name && each.verdict.state.has_moved());
    html! {
        section {
            h2 { (target.name) span class={ "badge " (target.verdict.state) } { (target.verdict.state) } }
            p { (summary) @if let Some(since) = target.verdict.since { span.quiet { " (since " (units::timestamp(since)) ")" } } }
            (sections::explanation(target.lost_time.as_ref(), &target.suspects, &target.findings))
            @if target.suspects.is_empty() {
                h3 { "What changed" }
                @for change in &target.changes { div { (change) } }
                @if target.changes.is_empty() { p { "No setting has changed since the baseline was learnt." } }
            }
            (users::section(&target.usage))
            h3 { "Latency before and after" }
            (figures(["", "baseline", "now"], latencies(target)))
            (page::charts(target, &charts, now))
            div.grid {
                div { h3 { "Timeline (UTC)" } (sections::events(target.events.iter())) }
                div { h3 { "Device stack" } (sections::stack(&target.storage)) }
            }
            (reproduction(workloads, has_moved))
        }
    }
}

fn latencies(target: &Assessment) -> impl Iterator<Item = [String; 3]> {
    let of_beats = target.heartbeat.iter().flat_map(|beats| {
        [
            ("a commit, median".into(), beats.baseline_p50_seconds, beats.p50_seconds),
            ("a commit, p99".into(), beats.baseline_p99_seconds, beats.p99_seconds),
        ]
    });
    let of_syncs = (target.workloads.iter())
        .map(|each| (format!("a sync of {}", each.workload), each.baseline_sync_seconds, each.sync_seconds));
    let known = of_beats.chain(of_syncs).filter(|(_, before, now)| before.or(*now).is_some());
    known.map(|(name, before, now)| [name, cell(before, latency), cell(now, latency)])
}

/// `comparisons` are those of the earlier targets, in their order.
pub fn of_comparison(before: &Report, after: &Report, comparisons: &[Comparison]) -> String {
    let line =
        |side, report: &Report| format!("{side}: {}", conditions(report.host.as_deref(), report.time, &report.kernel));
    let targets = html! {
        @for ((old, new), comparison) in match_targets(before, after).into_iter().zip(comparisons) {
            (compared(comparison, (before, old), new.map(|new| (after, new))))
        }
    };
    document(&[line("Before", before), line("After", after)], targets)
}

type Side<'a> = (&'a Report, &'a ReportTarget);

fn compared(comparison: &Comparison, before: Side, after: Option<Side>) -> Markup {
    let results = |row: &Compared| {
        [Some(before), after].map(|side| {
            side.and_then(|(report, target)| report.results_of(target).find(|it| it.workload == row.workload))
        })
    };
    let throughput = |row: &Compared| {
        let [was, is] =
            [row.before_bytes_per_second, row.after_bytes_per_second].map(|it| cell(it, row.speed.format()));
        [row.workload.clone(), row.verdict.state.to_string(), was, is, compare::change(row)]
    };
    let latencies = |row: &Compared| {
        let both = |figure: fn(&WorkloadResult) -> Option<f64>| {
            let sides = results(row).map(|result| result.and_then(figure));
            cell(sides[0].or(sides[1]), |_| sides.map(|side| cell(side, latency)).join(" → "))
        };
        let sync = cell(row.pair.as_ref().and_then(|pair| pair.sync), ratio::of_time);
        [row.workload.clone(), both(|it| it.p50_seconds), both(|it| it.p99_seconds), both(|it| it.sync_seconds), sync]
    };
    let specs = comparison.workloads.iter().filter_map(|row| results(row).into_iter().flatten().last()?.known_spec());
    html! {
        section {
            h2 { (comparison.target) span class={ "badge " (comparison.state.unwrap_or_default()) } { (compare::state(comparison)) } }
            p { (compare::summary(comparison)) }
            @for miss in &comparison.misses { p.warning { (miss) } }
            (sections::explanation(comparison.lost_time().as_ref(), &comparison.suspects, &comparison.findings))
            @if comparison.suspects.is_empty() && after.is_some() { h3 { "What changed" } p { "No setting changed." } }
            @if !comparison.workloads.is_empty() {
                h3 { "Throughput, with 95% intervals" }
                (figures(["workload", "state", "before", "after", "change"], comparison.workloads.iter().map(throughput)))
                @for (workloads, note) in compare::notes(comparison) { p.quiet { (workloads) ": " (note) } }
                h3 { "Latency before and after" }
                (figures(["workload", "a request, median", "p99", "a sync", "change"], comparison.workloads.iter().map(latencies)))
                h3 { "Timeline: each run before, then after" }
                div.grid { @for row in &comparison.workloads { (runs(row, results(row))) } }
            }
            div.grid {
                div { h3 { "Device stack before" } (sections::stack(&before.1.storage)) }
                @if let Some((_, target)) = after { div { h3 { "Device stack after" } (sections::stack(&target.storage)) } }
            }
            (reproduction(specs.collect(), |name| has_moved(&comparison.symptom, name)))
        }
    }
}

fn has_moved(symptom: &Symptom, workload: &str) -> bool {
    symptom.moved().any(|each| each.workload == workload)
}

/// Hours may lie between the two, so the runs stand evenly spaced, with a mark between the sides.
fn runs(row: &Compared, results: [Option<&WorkloadResult>; 2]) -> Markup {
    let [earlier, later] = results.map(|result| result.map_or(&[][..], |result| &result.runs));
    let point = |(place, run): (usize, &Run)| {
        let contended = run.outcome == Outcome::Contended;
        Some(Point { time: place as f64, value: run.bytes_per_second?, contended, is_before_gap: false })
    };
    let chart = Chart(earlier.iter().chain(later).enumerate().filter_map(point).collect());
    let between =
        Note { time: earlier.len() as f64 - 0.5, kind: NoteKind::Change, message: "the later report begins".into() };
    let figure = Figure {
        label: format!("Throughput of {}", row.workload),
        chart: Some(&chart),
        levels: &[("baseline", row.before_bytes_per_second)],
        show: row.speed.format(),
    };
    // A side that lacks the workload has no runs.
    let ends = [earlier.first().or(later.first()), later.last().or(earlier.last())]
        .map(|run| run.and_then(|run| run.time).unwrap_or_default());
    html! {
        figure {
            figcaption { b { (row.workload) } span class=(row.verdict.state) { (row.verdict.state) } }
            (chart::render_between(figure, Timeline { events: &[between], now: 0.0 }, ends))
        }
    }
}
