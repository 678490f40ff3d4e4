//! A matrix's report for a terminal: the clusters, then the cells.

use super::output::Text;
use crate::matrix::report::{Cell, Report};
use crate::units;

fn megabytes(rate: f64) -> String {
    units::rate(rate).trim_end_matches(" MB/s").into()
}

fn number(cell: &Cell) -> String {
    let (busy, risky) = (if cell.is_contended() { "~" } else { "" }, if cell.risks.is_empty() { " " } else { "!" });
    cell.rate().map_or_else(|| format!("{} ", cell.outcome()), |rate| format!("{busy}{}{risky}", megabytes(rate)))
}

/// One row for each setup, and one column for each workload.
pub fn grid(text: &mut Text, corner: &str, workloads: &[String], rows: impl IntoIterator<Item = Vec<String>>) {
    let columns = Vec::from_iter(workloads.iter().map(|workload| format!(">{workload}")));
    text.table(&Vec::from_iter([corner].into_iter().chain(columns.iter().map(String::as_str))), rows);
}

pub fn render(report: &Report) -> Text {
    let mut text = Text::default();
    text.line(&report.title);
    text.line(report.conditions());
    text.line("");
    let clusters = report.clusters.iter().enumerate().map(|(index, cluster)| {
        let is_first = index == 0 || report.clusters[index - 1].workload != cluster.workload;
        let [least, most] = [cluster.least_bytes_per_second, cluster.most_bytes_per_second].map(megabytes);
        vec![
            if is_first { cluster.workload.clone() } else { String::new() },
            if least == most { most } else { format!("{least} to {most}") },
            report.safety_of(cluster),
            format!("{}: {}", cluster.name, cluster.explanation()),
        ]
    });
    text.table(&["workload", ">MB/s", ">crash-safe", "cluster"], clusters);
    text.line("");
    let rows = report.setups.iter().map(|setup| {
        let numbers = report.cells_on(setup).map(number);
        [setup.name.clone()].into_iter().chain(numbers).collect()
    });
    grid(&mut text, "MB/s", &report.workloads, rows);
    text.line("");
    let risks = std::collections::BTreeSet::from_iter(report.cells.iter().flat_map(|cell| &cell.risks));
    if !risks.is_empty() {
        text.line(format!("  !        not crash-safe: {}", Vec::from_iter(risks.into_iter().cloned()).join(", or ")));
    }
    if report.cells.iter().any(Cell::is_contended) {
        text.line("  ~        the host was busy in most runs");
    }
    for (word, setup, details) in report.notes() {
        text.line(format!("  {word:<8} {setup}: {details}"));
    }
    text
}
