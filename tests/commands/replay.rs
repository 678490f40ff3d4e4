//! Recorded and made-up runs through `replay`.

use assert_cmd::Command;
use serde_json::{Value, json};

use crate::documents::{column, list, text, write_lines};
use crate::support::{Run, data, diskprobe, folder, write};

fn run(megabytes_per_second: f64, load: Value) -> Value {
    json!({"workload": "direct_read_1", "bytes_per_second": megabytes_per_second * 1e6, "evidence": {"load": load}})
}

fn usual_runs(count: usize) -> Vec<Value> {
    vec![run(482.0, json!({})); count]
}

/// The line, the state and the rule of each change of verdict.
fn changes(replayed: &Value) -> Vec<(u64, &str, &str)> {
    let events = list(&replayed["events"]).iter();
    events.map(|event| (event["line"].as_u64().unwrap(), text(&event["state"]), text(&event["rule"]))).collect()
}

#[test]
fn a_sixtyfold_collapse_under_a_database_is_a_collapse() {
    let folder = folder();
    let slow = run(8.0, json!({"foreign_requests_per_second": 500, "foreign_queue_depth": 10}));
    let runs = write_lines(&folder, &[usual_runs(300), vec![slow; 20]].concat());
    let replayed = diskprobe(["replay"]).arg(runs).json(1);
    assert_eq!(changes(&replayed).last(), Some(&(305, "collapsed", "deep_drop")));
}

#[test]
fn gross_load_makes_a_drop_unknown_unless_it_is_under_a_floor() {
    let folder = folder();
    let slow = run(100.0, json!({"runqueue_wait": 0.7, "runnable_per_cpu": 4}));
    let runs = write_lines(&folder, &[usual_runs(300), vec![slow; 20]].concat());
    let replayed = diskprobe(["replay"]).arg(&runs).json(0);
    assert_eq!(changes(&replayed).last(), Some(&(303, "unknown", "slow_under_load")));

    let config = write(&folder, "config.yaml", "targets: [{path: /a, floors: {direct_read_1: 200MiB}}]");
    let replayed = diskprobe(["replay"]).arg(&runs).arg("--config").arg(config).json(1);
    assert_eq!(changes(&replayed).last(), Some(&(305, "collapsed", "under_floor")));
}

#[test]
fn a_run_without_a_number_is_unknown() {
    let folder = folder();
    let mut runs = usual_runs(22);
    runs[20] = json!({"workload": "direct_read_1", "outcome": "stalled"});
    let replayed = diskprobe(["replay"]).arg(write_lines(&folder, &runs)).json(0);
    assert_eq!(changes(&replayed)[1..], [(21, "unknown", "deadline"), (22, "healthy", "within_baseline")]);
}

#[test]
fn runs_may_carry_fields_of_their_own() {
    let folder = folder();
    let mut runs = usual_runs(12);
    for run in &mut runs {
        run["event"] = "fio".into();
        run["uptime"] = "3d".into();
    }
    let replayed = diskprobe(["replay"]).arg(write_lines(&folder, &runs)).json(0);
    assert_eq!(changes(&replayed), [(12, "healthy", "within_baseline")]);
}

#[test]
fn a_healthy_recording_only_ever_becomes_healthy() {
    let replayed = diskprobe(["replay"]).arg(data("healthy-runs.jsonl")).json(0);
    assert_eq!(column(&replayed["events"], "state"), ["healthy"; 3]);
}

#[test]
fn a_busy_hosts_recording_is_healthy_or_unknown() {
    let folder = folder();
    let runs = Command::new("gzip").arg("-dc").arg(data("busy-host.jsonl.gz")).exits(0).stdout;
    let replayed = diskprobe(["replay"]).arg(write(&folder, "runs.jsonl", runs)).json(0);
    let states = column(&replayed["events"], "state");
    assert!(states.contains(&"healthy"), "{states:?}");
    assert!(states.iter().all(|state| ["healthy", "unknown"].contains(state)), "{states:?}");
}
