//! `probe` on the disk that holds target/. Nothing here depends on its speed.

use crate::documents::number;
use crate::support::{Run, diskprobe, folder, write};

#[test]
fn the_table_has_a_figure_under_each_heading() {
    let target = folder();
    // Of three runs at least two count, however many are contended, so there is always a spread.
    let flags = ["--runs", "3", "--file-size", "2MiB", "--workload", "direct_write_1"];
    let table = diskprobe(["probe"]).arg(target.path()).args(flags).exits(0).stdout;
    let mut lines = table.lines().skip_while(|line| !line.trim_start().starts_with("workload "));

    let headings: Vec<&str> = lines.next().unwrap().split_whitespace().take(7).collect();
    assert_eq!(headings, ["workload", "throughput", "spread", "IOPS", "p50", "p99", "sync"]);

    let row: Vec<&str> = lines.next().unwrap().split_whitespace().collect();
    let is_number = |word: &str| word.parse::<f64>().is_ok();
    assert_eq!((row[0], row[2]), ("direct_write_1", "MB/s"), "{table}");
    assert!(is_number(row[1]) && row[3].strip_suffix('%').is_some_and(is_number) && is_number(row[4]), "{table}");
    for time in row[5..11].chunks(2) {
        assert!(is_number(time[0]) && ["us", "ms", "s"].contains(&time[1]), "{table}");
    }
}

#[test]
fn duration_lifts_the_cap_on_operations() {
    let target = folder();
    let config = "workloads: [{name: one_read, pattern: random_read, direct: true, operations: 1}]";
    let config = write(&target, "config.yaml", config);
    let flags = ["--runs", "1", "--file-size", "1MiB", "--workload", "one_read", "--duration", "500ms"];
    let report = diskprobe(["probe"]).arg(target.path()).args(flags).arg("--config").arg(config).json(0);
    let timing = &report["results"][0]["runs"][0]["timing"];
    assert!(number(&timing["operations"]) > 1.0 && number(&timing["seconds"]) >= 0.5, "{timing:#}");
}
