//! What `probe --against` takes from a report, and what it refuses. Nothing here depends on the disk's speed.

use std::path::Path;

use assert_cmd::Command;
use serde_json::{Value, json};

use crate::documents::{list, list_mut, sample};
use crate::support::{Run, assert_contains, diskprobe, folder, write};

/// Of a disk that was so slow that any passes.
fn earlier(target: &Path) -> Value {
    let flags = ["--runs", "3", "--file-size", "2MiB", "--workload", "direct_read_1"];
    let mut report = diskprobe(["probe"]).arg(target).args(flags).json(0);
    slow_down(&mut report);
    report
}

fn slow_down(report: &mut Value) {
    for result in list_mut(&mut report["results"]) {
        result["bytes_per_second"] = json!(1.0);
        list_mut(&mut result["runs"]).iter_mut().for_each(|run| run["bytes_per_second"] = json!(1.0));
    }
}

fn against(report: &Value) -> Command {
    let mut command = diskprobe(["probe", "--against", "-"]);
    command.write_stdin(report.to_string());
    command
}

#[test]
fn it_measures_as_the_report_did_says_first_what_it_may_write_and_leaves_nothing() {
    let target = folder();
    let before = earlier(target.path());
    let printed = against(&before).args(["--format", "json"]).exits(0);
    assert!(printed.stderr.starts_with("the gate writes at most 8 MiB "), "{}", printed.stderr);
    let after: Value = serde_json::from_str(&printed.stdout).unwrap();
    assert_eq!((&after["decision"], &after["verdicts"][0]["workload"]), (&json!("passed"), &json!("direct_read_1")));
    assert_eq!(after["results"][0]["spec"], before["results"][0]["spec"]);
    assert_eq!(list(&after["results"][0]["runs"]).len(), 6);
    assert_eq!(target.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_report_of_the_first_release_is_an_earlier_side() {
    let target = folder();
    let (mut before, today) = (sample("probe.json"), earlier(target.path()));
    (before["targets"], before["host"]) = (today["targets"].clone(), today["host"].clone());
    list_mut(&mut before["results"]).retain(|result| result["workload"] == "direct_read_4");
    before["results"][0]["target"] = today["results"][0]["target"].clone();
    slow_down(&mut before);
    let after = against(&before).args(["--file-size", "2MiB"]).json(0);
    let operations = |report: &Value| report["results"][0]["runs"][0]["timing"]["operations"].clone();
    assert_eq!(after["results"][0]["spec"]["operations"], operations(&before));
}

#[test]
fn a_limit_of_the_report_holds_beside_a_config_and_a_mount_that_is_gone_fails() {
    let target = folder();
    let mut before = earlier(target.path());
    let mut on_a_mount = before.clone();
    on_a_mount["targets"][0]["mountpoint"] = json!(target.path());
    assert_eq!(against(&on_a_mount).json(1)["results"][0]["reason"], "not_mounted");

    before["targets"][0]["policy"] = json!({"floors": {"direct_read_1": 1_u64 << 50}});
    let config = write(&target, "config.yaml", "stall_after: 60s");
    assert_contains(&against(&before).arg("--config").arg(config).exits(1).stdout, "under its floor");
}

#[test]
fn a_report_that_cannot_be_compared_is_refused_with_the_reason() {
    let target = folder();
    let good = earlier(target.path());
    let cases = [
        ("/results", json!([]), "no runs"),
        ("/results/0/runs", json!([]), "fewer than 3 runs of direct_read_1"),
        ("/results/0/bytes_per_second", json!(null), "no number for direct_read_1"),
        ("/results/0/spec/threads", json!(100_000), "threads"),
        ("/results/0/spec/file_size", json!(1_u64 << 50), "file_size"),
        ("/targets/0/filesystem_id", json!("another"), "another filesystem"),
        ("/format", json!(9), "format 9"),
    ];
    for (place, value, reason) in cases {
        let mut report = good.clone();
        report["targets"][0]["filesystem_uuid"] = json!(null);
        *report.pointer_mut(place).unwrap() = value;
        let printed = against(&report).exits(2);
        assert_contains(&printed.stderr, reason);
        assert!(!printed.stderr.contains("the gate writes"));
    }
    assert_contains(&against(&good).args(["--file-size", "8MiB"]).exits(2).stderr, "its files had 2 MiB");
    assert_contains(&against(&good).args(["--runs", "3"]).exits(2).stderr, "--runs");
}
