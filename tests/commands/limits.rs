//! Each stated limit: input at it is taken, and input past it is refused before it costs anything.

use std::fs::File;
use std::path::Path;

use assert_cmd::Command;
use serde_json::{Value, json};

use crate::documents::sample;
use crate::support::{BINARY, Run, TIMEOUT, assert_contains, diskprobe, folder, write};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// `compare` gets the file as both of its reports.
fn files<'a>(command: &str, file: &'a Path) -> Vec<&'a Path> {
    vec![file; if command == "compare" { 2 } else { 1 }]
}

/// A refusal that came only after the work would be killed for time or memory, and not exit 2.
#[track_caller]
fn assert_file_refused(command: &str, file: &Path, cause: &str) {
    let mut limited = Command::new("prlimit");
    limited.args(["--cpu=3", &format!("--data={}", 256 * MIB), BINARY, command]).args(files(command, file));
    let refusal = limited.timeout(TIMEOUT).exits(2).stderr;
    assert!(refusal.len() < 2000, "the refusal has {} bytes", refusal.len());
    assert_contains(&refusal, cause);
}

#[track_caller]
fn assert_refused(command: &str, content: &str, cause: &str) {
    let folder = folder();
    assert_file_refused(command, &write(&folder, "input", content), cause);
}

#[track_caller]
fn assert_limit(command: &str, limit: usize, cause: &str, make: impl Fn(usize) -> String) {
    let folder = folder();
    diskprobe([command]).arg(write(&folder, "input", make(limit))).exits(0);
    assert_refused(command, &make(limit + 1), cause);
}

fn workloads(count: usize, threads: usize, block_size: usize) -> String {
    let workload =
        |n| json!({"name": format!("w{n}"), "pattern": "random_read", "threads": threads, "block_size": block_size});
    json!({"workloads": Value::from_iter((0..count).map(workload))}).to_string()
}

fn run(workload: usize) -> String {
    json!({"workload": format!("w{workload}"), "bytes_per_second": 1}).to_string()
}

#[test]
fn a_config_has_a_limit_on_its_size_targets_and_workloads() {
    assert_limit("check-config", 256 * KIB, "limit of 256", |size| "\n".repeat(size));
    assert_limit("check-config", 256, "257 targets", |count| {
        let targets = (0..count).map(|number| json!({"path": format!("/data/{number}")}));
        json!({"targets": Value::from_iter(targets)}).to_string()
    });
    assert_limit("check-config", 64, "65 workloads", |count| workloads(count, 1, 16 * KIB));
}

#[test]
fn a_workload_has_a_limit_on_its_threads_its_blocks_and_the_two_multiplied() {
    assert_limit("check-config", 256, "1 to 256", |threads| workloads(1, threads, 16 * KIB));
    assert_limit("check-config", 16 * MIB, "to 16", |size| workloads(1, 1, size));
    assert_limit("check-config", 16, "limit of 256", |threads| workloads(1, threads, 16 * MIB));
}

#[test]
fn replay_has_a_limit_on_its_series_and_its_lines() {
    assert_limit("replay", 10_000, "limit of 10000", |series| {
        String::from_iter((0..series).map(|workload| run(workload) + "\n")).repeat(2)
    });
    assert_limit("replay", MIB, "limit of 1 MiB", |size| run(0) + &" ".repeat(size - run(0).len()));
}

#[test]
fn a_config_that_nests_or_expands_too_far_is_refused() {
    let brackets = format!("targets: {}", "[".repeat(200_000));
    let dashes = format!("targets:\n{}x", "- ".repeat(100_000));
    let indents = String::from_iter((0..600).map(|depth| " ".repeat(depth) + "a:\n"));
    let mut aliases = "a0: &a0 [x]\n".to_owned();
    for level in 1..13 {
        aliases += &format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9));
    }
    let long_aliases = format!("a: &a {}\nb:\n{}", "x".repeat(100_000), "- *a\n".repeat(20_000));
    for config in [brackets, dashes, indents, aliases, long_aliases] {
        assert_refused("check-config", &config, "limit");
    }
}

#[test]
fn a_file_that_is_too_large_endless_or_too_deep_is_refused() {
    for (command, limit_mib) in [("compare", 32), ("replay", 128)] {
        let cause = format!("limit of {limit_mib}");
        let folder = folder();
        let large = folder.path().join("large");
        File::create(&large).unwrap().set_len((limit_mib * MIB + 1) as u64).unwrap();
        assert_file_refused(command, &large, &cause);

        let endless = diskprobe([command]).args(files(command, Path::new("/dev/zero"))).exits(2);
        assert_contains(&endless.stderr, &cause);

        let deep = format!(r#"{{"format": 1, "targets": {}"#, "[".repeat(500_000));
        assert_refused(command, &deep, "input");
    }
}

#[test]
fn a_report_that_would_cost_far_more_than_its_size_is_refused() {
    let cases = [
        (vec![0], 1_000_000, "limit of 400000"),
        (vec![0], 20_001, "limit of 20000"),
        ((0..4097).collect(), 1, "limit of 4096"),
        (vec![0, 0], 1, "twice"),
    ];
    for (targets, results, cause) in cases {
        let mut report = sample("inspect.json");
        report["targets"] = targets.iter().map(|number| json!({"path": format!("/{number}")})).collect();
        report["results"] = vec![json!({}); results].into();
        assert_refused("compare", &report.to_string(), cause);
    }
}
