//! A matrix's report as one page, with no script and no outside asset.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::report::{Cell, Report};
use crate::units;

pub fn render(report: &Report) -> String {
    let notes = report.notes();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (report.title) " · diskprobe matrix" }
                style { (PreEscaped(include_str!("../render/page.css"))) (PreEscaped(include_str!("page.css"))) }
            }
            body {
                header { h1 { (report.title) } span.quiet { (report.conditions()) "; " (units::timestamp(report.time)) } }
                section { h2 { "Clusters" } div.wide { (clusters(report)) } }
                section {
                    h2 { "Cells" }
                    p.quiet { "A bar is the median and a tick is one run. " i.key.risky {} " Stripes and ! mark a cell that is not crash-safe, for a reason under Setups. ~ marks a busy host." }
                    div.charts { @for workload in &report.workloads { (chart(report, workload)) } }
                }
                section {
                    h2 { "Setups" }
                    table {
                        @for (what, risks) in risks(report) { tr { td.failing { "not crash-safe" } td { b { (what) } ": " (risks) } } }
                        @for (word, setup, text) in &notes { tr { td.warning { (word) } td { b { (setup) } ": " (text) } } }
                    }
                    @if notes.is_empty() { p.quiet { "No option was refused or ignored." } }
                }
            }
        }
    };
    page.into_string()
}

/// Each setup that is unsafe whatever runs on it, and each cell that has a risk of its own.
fn risks(report: &Report) -> Vec<(String, String)> {
    let mut risks = Vec::new();
    for setup in &report.setups {
        risks.push((setup.name.clone(), setup.risks.join("; ")));
        for cell in report.cells_on(setup) {
            let own = cell.risks.iter().filter(|risk| !setup.risks.contains(risk)).map(String::as_str);
            risks.push((format!("{} on {}", cell.workload, setup.name), Vec::from_iter(own).join("; ")));
        }
    }
    risks.retain(|(_, reasons)| !reasons.is_empty());
    risks
}

fn clusters(report: &Report) -> Markup {
    html! {
        table.clusters {
            tr { th { "workload" } th { "cluster" } th { "median" } th { "range" } th { "crash-safe" } th { "settings" } }
            @for clusters in report.clusters.chunk_by(|a, b| a.workload == b.workload) {
                @for (index, cluster) in clusters.iter().enumerate() {
                    @let speed = report.speed_of(&cluster.workload);
                    tr.first[index == 0] {
                        td { @if index == 0 { b { (cluster.workload) } } }
                        td { i class={ "key " (cluster.name) } {} " " (cluster.name) }
                        td { (speed.show(cluster.median_bytes_per_second)) }
                        td { (speed.show(cluster.least_bytes_per_second)) " to " (speed.show(cluster.most_bytes_per_second)) }
                        td { (report.safety_of(cluster)) }
                        td.quiet[cluster.settings.is_none()] { (cluster.explanation()) }
                    }
                }
            }
        }
    }
}

fn chart(report: &Report, workload: &str) -> Markup {
    let most = report.cells_of(workload).flat_map(Cell::run_rates).fold(1.0, f64::max);
    let share = |rate: f64| format!("{:.1}%", 100.0 * rate / most);
    let description = report.cells_of(workload).find_map(|cell| cell.result.as_ref()?.description.as_ref());
    html! {
        figure {
            figcaption { b { (workload) } span.quiet { (description.map_or("", String::as_str)) } }
            div.bars { @for cell in report.cells_of(workload) {
                span { (cell.setup) }
                @if let Some(rate) = cell.rate() {
                    div.track title=(cell.risks.join("; ")) {
                        div class={ "bar " (cell.cluster.as_deref().unwrap_or_default()) @if !cell.risks.is_empty() { " risky" } }
                            style={ "width:" (share(rate)) } {}
                        @for run in cell.run_rates() { i style={ "left:" (share(run)) } {} }
                    }
                    span.number { @if cell.is_contended() { "~" } (cell.speed().show(rate)) @if !cell.risks.is_empty() { b.failing { " !" } } }
                } @else {
                    span.quiet { (cell.outcome()) } span {}
                }
            } }
        }
    }
}
