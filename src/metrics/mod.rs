//! The catalogue of metrics, the view of the daemon that every output is made from, and its rendering.

mod catalogue;
mod exposition;
mod of_host;
mod of_targets;
pub mod view;

use self::exposition::Exposition;
use self::view::{DaemonView, Status};

/// The Prometheus text format. A one-off report has no `daemon`.
pub fn render(status: &Status, daemon: Option<&DaemonView>) -> Vec<u8> {
    let mut out = Exposition::default();
    of_host::kernel(&mut out, &status.kernel);
    of_host::disks(&mut out, status, daemon);
    for target in &status.targets {
        of_targets::facts_and_numbers(&mut out, target);
    }
    if let Some(daemon) = daemon {
        status.targets.iter().for_each(|target| of_targets::verdicts_and_totals(&mut out, target));
        of_host::host(&mut out, daemon);
        of_host::exporter(&mut out, status, daemon);
    }
    out.encode()
}

#[cfg(test)]
mod tests {
    use super::catalogue::ALL;

    #[test]
    fn the_metrics_page_lists_the_catalogue() {
        let page = include_str!("../../docs/metrics.md");
        let header = "| metric | type | labels | meaning |\n|---|---|---|---|\n";
        let rows = ALL.iter().map(|metric| {
            format!("| `{}` | {} | {} | {} |\n", metric.name, metric.kind, metric.labels.join(", "), metric.help)
        });
        let introduction = page.split_once(header).unwrap().0;
        crate::testing::assert_generated(
            "docs/metrics.md",
            &format!("{introduction}{header}{}", String::from_iter(rows)),
        );
    }
}
