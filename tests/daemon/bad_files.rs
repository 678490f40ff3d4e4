//! A file that the daemon cannot use costs only what it held.

use std::fs;

use serde_json::json;

use crate::harness::Daemon;
use crate::support::{Run, assert_contains};

/// Lines of four kernels, a partition, a loop device, and a torn line.
const DISKSTATS: &str = "\
8  0 sda 1 2 8 4 5 6 7 8 9 10 11
8 16 sdb 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15
8 32 sdc 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17
8 48 sdd 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19
8 49 sdd1 1 2 3 4 5 6 7 8 9 10 11
7  0 loop0 1 2 3 4 5 6 7 8 9 10 11
8 64 sde 1 2 3
";

#[test]
fn a_torn_line_of_diskstats_costs_only_itself_and_sectors_are_512_bytes() {
    let mut daemon = Daemon::new(json!({}));
    daemon.write("proc/diskstats", DISKSTATS);
    daemon.write("sys/block/sda/queue/logical_block_size", "4096\n");
    daemon.flags.extend(["--path.procfs", "proc"]);
    daemon.start();

    let metrics = daemon.wait_for_metrics("the counters", |metrics| metrics.has("diskprobe_disk_read_bytes_total"));
    assert_eq!(metrics.sum(r#"diskprobe_disk_read_bytes_total{device="sda"}"#), 4096.0);
    let flushes = metrics.series("diskprobe_disk_flush_requests_total");
    assert_eq!(Vec::from_iter(flushes.iter().map(|sample| &sample.labels["device"])), ["sdc", "sdd"]);
    assert_eq!(metrics.sum("diskprobe_disk_reads_completed_total"), 4.0);
    assert_eq!(metrics.sum(r#"diskprobe_source_bad_lines{source="diskstats"}"#), 1.0);
    assert_eq!(metrics.sum(r#"diskprobe_source_up{source="pressure",state="absent"}"#), 0.0);
}

#[test]
fn an_unusable_state_file_is_set_aside_and_reported() {
    for content in [r#"{"format": 1, "targ"#, r#"{"format": 99, "future": true}"#, ""] {
        let mut daemon = Daemon::new(json!({}));
        daemon.write("state/state.json", content);
        daemon.start();
        daemon.wait_for_metrics("the file to be set aside", |metrics| {
            metrics.series("diskprobe_state_set_aside_files").iter().any(|sample| sample.value == 1.0)
        });
        assert_contains(&daemon.command(&["status"]).exits(0).stdout, "set aside");

        let mut kept = Vec::new();
        for file in fs::read_dir(daemon.path("state")).unwrap().flatten() {
            if file.file_name().to_string_lossy().starts_with("state.json.set-aside-") {
                kept.push(fs::read_to_string(file.path()).unwrap());
            }
        }
        assert_eq!(kept, [content]);
    }
}
