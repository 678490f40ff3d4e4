//! The status page: one document, with no outside asset.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{Markup, PreEscaped, html};
use ring::digest::{SHA256, digest};

use super::chart::{self, Figure, Timeline};
use super::overview::{self, Line};
use super::view::{Status, TargetStatus};
use super::{application, filesystems, heartbeat, incidents, sections, users};
use crate::judge::findings::application::Application;
use crate::judge::monitor::assessment::HeartbeatAssessment;
use crate::judge::monitor::assessment::{Assessment, WorkloadAssessment};
use crate::judge::monitor::notes;
use crate::judge::verdict::State;
use crate::judge::watch::filesystem::Condition;
use crate::store::charts::{APPLICATION_REQUESTS, Chart, MEDIAN_BEAT, SLOWEST_BEAT, TargetCharts};
use crate::units;

const EVENTS_SHOWN: usize = 8;
const SCRIPT: &str = include_str!("page.js");

/// Lets the page run its own script and no other, and fetch only from the daemon.
pub static SECURITY_POLICY: LazyLock<String> = LazyLock::new(|| {
    let hash = BASE64_STANDARD.encode(digest(&SHA256, SCRIPT.as_bytes()));
    format!(
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'; script-src 'sha256-{hash}'"
    )
});

pub fn render(status: &Status) -> String {
    let (lines, host) = (overview::lines(status), status.host.as_deref());
    let body = html! {
        p #stale role="alert" hidden {}
        main {
            header {
                h1 { "diskprobe" @if let Some(host) = host { " on " (host) } }
                span.quiet {
                    "kernel " (status.kernel.release.as_deref().unwrap_or("unknown")) ", PTI " (status.kernel.pti)
                    ", a round every " (units::span(status.interval_seconds.max(1.0)))
                }
                nav { a href="metrics" { "metrics" } " · " a href="api/v1/status" { "JSON" } }
            }
            p.quiet { "As of " (units::timestamp(status.time)) span #age {} }
            @for warning in status.warnings() { p.warning { (warning) } }
            section.overview {
                (filesystems::overview(&status.filesystems, status.time))
                @if lines.is_empty() { p { "No target is configured, so nothing is probed." } }
                @for line in &lines { (overview_line(line, &status.targets[line.index].assessment)) }
            }
            @for line in &lines { (target(line.index, &status.targets[line.index], status.time)) }
            (filesystems::section(&status.filesystems))
            (incidents::section(&status.incidents))
        }
        script { (PreEscaped(SCRIPT)) }
    };
    let worst = worst(status, &lines).map(|state| format!("{state} · ")).unwrap_or_default();
    let title = format!("{worst}diskprobe{}", host.map(|host| format!(" on {host}")).unwrap_or_default());
    sections::document(&title, html! { noscript { meta http-equiv="refresh" content="30"; } }, body)
}

/// A stall is worse than any verdict, and a slow filesystem than any but a collapse.
fn worst(status: &Status, lines: &[Line]) -> Option<String> {
    let of_targets = lines.first().map(|line| line.state);
    match status.filesystems.iter().map(|filesystem| filesystem.state).max().unwrap_or_default() {
        Condition::Stalled => Some(Condition::Stalled.to_string()),
        Condition::Slow if of_targets != Some(State::Collapsed) => Some(Condition::Slow.to_string()),
        _ => of_targets.map(|state| state.to_string()),
    }
}

fn overview_line(line: &Line, target: &Assessment) -> Markup {
    html! {
        div {
            a href={ "#target-" (line.index) } { (target.name) }
            b class=(line.state) { (line.state) }
            span.quiet title=[target.verdict.since.map(units::timestamp)] { (line.lasting) }
            span.what { (line.what) }
        }
    }
}

fn target(index: usize, TargetStatus { assessment: target, summary, tally, .. }: &TargetStatus, now: f64) -> Markup {
    html! {
        section id={ "target-" (index) } {
            h2 { (target.name) span class={ "badge " (target.verdict.state) } { (target.verdict.state) } }
            p { (summary) @if let Some(since) = target.verdict.since { span.quiet { " (since " (units::timestamp(since)) ")" } } }
            (sections::explanation(target.lost_time.as_ref(), &target.suspects, &target.findings))
            (users::section(&target.usage))
            (charts(target, &tally.charts, now))
            div.grid {
                div { h3 { "Device stack" } (sections::stack(&target.storage)) }
                div { h3 { "Write budget" } (budget(target)) }
                div { h3 { "Events (UTC)" } (sections::events(notes::most_telling(&target.events, EVENTS_SHOWN).iter().rev())) }
            }
        }
    }
}

pub fn charts(target: &Assessment, charts: &TargetCharts, now: f64) -> Markup {
    let timeline = Timeline { events: &target.events, now };
    html! {
        @if let Some(each) = &target.heartbeat { (beats(each, timeline, charts)) }
        @if let Some(each) = &target.application { (cgroup(each, timeline, charts)) }
        h3 { "Workloads" }
        div.grid { @for each in &target.workloads { (workload(each, target, timeline, charts.0.get(&each.workload))) } }
        (sections::legend())
    }
}

fn workload(workload: &WorkloadAssessment, target: &Assessment, timeline: Timeline, chart: Option<&Chart>) -> Markup {
    let (label, levels) =
        (format!("Throughput of {}", workload.workload), &[("baseline", workload.baseline_bytes_per_second)]);
    let speed = workload.speed().format();
    let is_in_headline = target.workloads.iter().all(|each| each.is_failing() && each.message == workload.message);
    html! {
        figure {
            figcaption {
                b title=(workload.description) { (workload.workload) }
                span class=(workload.verdict.state) { (workload.verdict.state) @if workload.verdict.state > State::Learning { " (" (workload.verdict.rule) ")" } }
            }
            div.quiet {
                @if let Some((recent, ratio)) = workload.recent_bytes_per_second().zip(workload.verdict.ratio) {
                    "recent " (speed(recent)) " (" (units::ratio(ratio)) "), "
                }
                @if let Some(baseline) = workload.baseline_bytes_per_second { @if workload.baseline_provisional { "provisional " } "baseline " (speed(baseline)) ", " }
                (workload.bytes_per_second.map_or("no current result".into(), |rate| format!("latest {}", speed(rate))))
            }
            @if let Some(learnt) = workload.runs_to_learn.map(|left| target.learning_runs.saturating_sub(left)) {
                div.quiet { progress max=(target.learning_runs) value=(learnt) {} " " (learnt) " of " (target.learning_runs) " runs" }
            }
            @if let Some(message) = workload.message.as_ref().filter(|_| !is_in_headline) { div.failing[workload.is_failing()] { (message) } }
            (chart::render(Figure { label, chart, levels, show: speed }, timeline))
        }
    }
}

fn beats(heartbeat: &HeartbeatAssessment, timeline: Timeline, charts: &TargetCharts) -> Markup {
    let figure = |name, caption: &str, levels| {
        let figure = Figure { label: caption.into(), chart: charts.0.get(name), levels, show: units::latency };
        html! { figure { figcaption { b { (caption) } } (chart::render(figure, timeline)) } }
    };
    let of_median = [("baseline", heartbeat.baseline_p50_seconds)];
    let of_slowest = [("baseline", heartbeat.baseline_p99_seconds), ("ceiling", heartbeat.max_sync_p99_seconds)];
    html! {
        h3 { "Heartbeat" }
        p { span class=(heartbeat.verdict.state) { (heartbeat.verdict.state) @if heartbeat.verdict.state > State::Learning { " (" (heartbeat.verdict.rule) ")" } } " " span.quiet { (heartbeat::figures(heartbeat)) } }
        div.grid {
            (figure(MEDIAN_BEAT, "Median of each 30 beats", &of_median[..]))
            (figure(SLOWEST_BEAT, "Slowest of each 30 beats", &of_slowest[..]))
        }
    }
}

fn cgroup(application: &Application, timeline: Timeline, charts: &TargetCharts) -> Markup {
    let (label, chart) = ("Requests a second", charts.0.get(APPLICATION_REQUESTS));
    let figure = Figure { label: label.into(), chart, levels: &[], show: units::roughly };
    html! {
        h3 { "Application" }
        p.quiet { (application::line(application)) }
        div.grid { figure { figcaption { b { (label) } } (chart::render(figure, timeline)) } }
    }
}

fn budget(target: &Assessment) -> Markup {
    let budget = target.budget;
    html! {
        meter max=(budget.bytes) high=(budget.bytes / 4 * 3) value=(budget.spent_bytes) {}
        div { (units::size(budget.spent_bytes)) " of " (units::size(budget.bytes)) " in the last day" }
        @if budget.limited { div.warning { "Write workloads run less often to stay within it." } }
    }
}
