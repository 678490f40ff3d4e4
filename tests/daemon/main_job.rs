//! What the daemon is for: it measures, learns, judges and remembers.

use serde_json::{Value, json};

use crate::harness::{Daemon, wait_for, wait_until};
use crate::support::{Run, assert_contains, diskprobe};

#[test]
fn it_measures_reports_and_starts_again_with_its_baselines_and_history() {
    let targets = json!([{"name": "data", "workloads": ["read", "write"]}]);
    let detector = json!({"learning_runs": 5, "refine_for": "0s"});
    let mut daemon = Daemon::new(json!({"targets": targets, "detector": detector}));
    daemon.sees_real_disks = true;
    daemon.start();
    let learnt = wait_for("the baselines", || daemon.frozen_baselines());

    // The disk's noise decides the verdict, and so whether the exit code is 0 or 1.
    let printed = daemon.command(&["status", "--format", "json"]).output().unwrap();
    assert!(matches!(printed.status.code(), Some(0 | 1)), "{printed:?}");
    let status: Value = serde_json::from_slice(&printed.stdout).unwrap();
    let target = &status["targets"][0];
    assert_eq!(target["name"], "data");
    assert_eq!(target["path"], json!(daemon.path("data")));
    let history = daemon.history();
    for (index, name) in ["read", "write"].into_iter().enumerate() {
        let workload = &target["workloads"][index];
        assert_eq!(workload["workload"], name);
        assert_eq!(workload["baseline_bytes_per_second"], learnt[index]);
        assert!(workload["bytes_per_second"].as_f64().unwrap() > 0.0);
        let runs = history.iter().filter(|run| run["workload"] == name && run["bytes_per_second"].is_number());
        assert!(runs.count() >= 5, "{history:?}");
    }

    daemon.stop();
    let history_when_stopped = daemon.history();
    assert!(history_when_stopped.starts_with(&history));

    daemon.start();
    assert_eq!(daemon.frozen_baselines(), Some(learnt));
    daemon.wait_for_more_runs("data", 2);
    let history_after_restart = daemon.history();
    assert!(history_after_restart.starts_with(&history_when_stopped));
    assert!(history_after_restart.len() > history_when_stopped.len());
}

#[test]
fn replay_of_the_history_gives_the_verdicts_that_the_daemon_logged() {
    // No disk reaches this floor, so there is a verdict whatever the noise.
    let target = json!({"name": "data", "workloads": ["read"], "floors": {"read": "1000GiB"}});
    let mut daemon = Daemon::started(json!({"targets": [target]}));
    wait_until("a collapse", || daemon.status()["targets"][0]["verdict"] == "collapsed");
    assert_contains(&daemon.command(&["status"]).exits(1).stdout.to_lowercase(), "collapsed");
    daemon.stop();

    let log = daemon.log();
    let logged: Vec<_> = log.lines().filter_map(|line| line.split_once(" -> ")?.1.split([' ', ':']).next()).collect();
    assert_eq!(logged.last(), Some(&"collapsed"));

    daemon.write("events.jsonl", daemon.command(&["history", "--all"]).exits(0).stdout);
    let replay = diskprobe(["replay"]).arg(daemon.path("events.jsonl")).json(1);
    let replayed: Vec<_> = replay["events"].as_array().unwrap().iter().map(|event| event["state"].clone()).collect();
    assert_eq!(replayed, logged);
}
