//! The released JSON fields are still printed. Additions pass.
//!
//! The record leaves out what depends on the machine, so disks and layers are checked only on a captured host.

use std::collections::{BTreeMap, BTreeSet};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};
use std::{fs, process, thread};

use serde_json::{Value, json};

use crate::documents::{compare, json_of_any_verdict, list, list_mut, parse_lines, sample_state, text};
use crate::hosts::{captured, fleet, healthy_fleet, inspect, scale};
use crate::incident::{NVME_AFTER, NVME_BEFORE};
use crate::released::{assert_in_changelog, record};
use crate::support::{BINARY, DEFAULTS, Run, TIMEOUT, data, diskprobe, folder, write};

/// The fields of each object in a document, by the object's path, such as `.targets[].budget`.
type Objects<'a> = BTreeMap<String, BTreeSet<&'a str>>;

fn collect_objects<'a>(value: &'a Value, path: &str, objects: &mut Objects<'a>) {
    if let Some(items) = value.as_array() {
        for item in items {
            collect_objects(item, &format!("{path}[]"), objects);
        }
    }
    for (field, value) in value.as_object().into_iter().flatten() {
        objects.entry(path.to_owned()).or_default().insert(field);
        collect_objects(value, &format!("{path}.{field}"), objects);
    }
}

/// Between them, the documents must have every field.
#[track_caller]
fn assert_has_fields(command: &str, documents: &[Value]) {
    let mut printed = Objects::new();
    for document in documents {
        collect_objects(document, "", &mut printed);
    }
    let released = record("fields");
    let mut gone = Vec::new();
    for (path, fields) in released[command].as_object().unwrap() {
        let Some(printed) = printed.get(path) else {
            let object = path.trim_end_matches("[]").rsplit('.').next().unwrap();
            gone.push((object, format!("all of {path}")));
            continue;
        };
        for field in list(fields).iter().map(text) {
            if !printed.contains(field) {
                gone.push((field, format!("{path}.{field}")));
            }
        }
    }
    assert_in_changelog(gone);
}

#[test]
fn check_config_has_its_fields() {
    assert_has_fields("check-config", &[diskprobe(["check-config"]).arg(data("released/config.yaml")).json(0)]);
}

#[test]
fn inspect_has_its_fields() {
    let root = captured("6.1-pti-on");
    // An emulated disk's link is left out of reports.
    let disk = fs::canonicalize(root.path().join("sys/block/sda")).unwrap();
    write(&disk, "device/model", "SSD\n");
    let port = disk.ancestors().find(|folder| folder.ends_with("ata1")).unwrap();
    write(port, "link1/ata_link/link1/hw_sata_spd_limit", "6.0 Gbps\n");
    assert_has_fields("inspect", &[inspect(&root).json(0)]);
}

#[test]
fn probe_has_its_fields() {
    let target = folder();
    let probe = |flags: &[&str]| {
        let short = ["--runs", "1", "--duration", "10ms", "--file-size", "2MiB"];
        json_of_any_verdict(diskprobe(["probe"]).arg(target.path()).args(short).args(flags))
    };
    let reports = [probe(&["--workload", "direct_read_1,direct_write_1"]), probe(&["--suite", "durability"])];
    assert_has_fields("probe", &reports);
}

#[test]
fn compare_has_its_fields() {
    assert_has_fields("compare", &[compare(&folder(), &NVME_BEFORE.report(), &NVME_AFTER[0].report()).json(1)]);
}

#[test]
fn fleet_has_its_fields() {
    let folder = folder();
    let mut reports = healthy_fleet(0, 0.05);
    for report in &mut reports[..4] {
        report["kernel"]["release"] = "6.12.9-amd64".into();
        scale(report, &DEFAULTS, 0.1);
    }
    reports[4]["findings"] =
        json!([{"kind": "barriers_off", "target": "/data/probe", "subject": "/data", "message": "off"}]);
    reports[5]["missed_limits"] =
        json!([{"target": "/data/probe", "workload": DEFAULTS[0], "limit": "floor", "allowed": 2e8, "measured": 1e8}]);
    let stalled = json!({"target": "/data/probe", "workload": "own", "outcome": "stalled", "reason": "deadline"});
    list_mut(&mut reports[6]["results"]).push(stalled);
    write(&folder, "empty.json", "");
    assert_has_fields("fleet", &[fleet(&folder, &reports).json(0)]);
}

#[test]
fn history_and_replay_have_their_fields() {
    let state = sample_state();
    // Only a run without a number has a message.
    let failed = json!({
        "target": "mysql", "workload": "direct_read_1", "time": 1798220460,
        "outcome": "failed", "reason": "io_error", "message": "EIO",
    });
    let runs = fs::read_to_string(state.path().join("runs.jsonl")).unwrap();
    write(&state, "runs.jsonl", format!("{runs}{failed}\n"));
    let history = |flags: &[&str]| diskprobe(["history", "--state-dir"]).arg(state.path()).args(flags).exits(0).stdout;
    assert_has_fields("history", &parse_lines(&history(&[])));
    assert_has_fields("history --changes", &parse_lines(&history(&["--changes"])));
    assert_has_fields("replay", &[diskprobe(["replay"]).arg(data("format-1/state/runs.jsonl")).json(0)]);
}

#[test]
fn a_dry_run_of_a_matrix_has_its_fields() {
    let folder = folder();
    let plan = write(&folder, "plan.yaml", "filesystems: [{type: ext4}]");
    assert_has_fields("matrix --dry-run", &[diskprobe(["matrix", "--dry-run"]).arg(plan).json(0)]);
}

struct KillOnDrop(Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn status_and_baseline_show_have_their_fields() {
    // The state is of another kernel and disk, and no disk reaches the floor. So on any machine there are
    // changes, findings and suspects.
    let (target, state) = (folder(), sample_state());
    let config = json!({
        "interval": "50ms",
        "file_size": "1MiB",
        "targets": [{
            "name": "mysql",
            "path": target.path(),
            "heartbeat": "100ms",
            "workloads": ["direct_read_1"],
            "floors": {"direct_read_1": "1TiB"},
        }],
    });
    let config = write(&target, "config.yaml", config.to_string());
    let mut run = process::Command::new(BINARY);
    run.args(["run", "--web.listen-address", "127.0.0.1:0", "--config"]).arg(config);
    let _daemon = KillOnDrop(run.arg("--state-dir").arg(state.path()).stderr(Stdio::null()).spawn().unwrap());
    let ask = |command: &str| {
        let mut command = diskprobe(command.split(' '));
        command.arg("--state-dir").arg(state.path());
        command
    };
    // It prints nothing until the daemon is up, and its exit code follows the verdict.
    let status = || {
        let printed = ask("status --format json").output().unwrap().stdout;
        serde_json::from_slice::<Value>(&printed).unwrap_or_default()
    };

    let deadline = Instant::now() + TIMEOUT;
    let mut collapsed = status();
    while collapsed["targets"][0]["suspects"][0].is_null() {
        assert!(Instant::now() < deadline, "no suspect in {collapsed:#}");
        thread::sleep(Duration::from_millis(50));
        collapsed = status();
    }
    assert_has_fields("baseline show", &[ask("baseline show").json(0)]);
    ask("hold --for 1h").exits(0);
    let held = status();
    ask("pause --for 1h").exits(0);
    assert_has_fields("status", &[collapsed, held, status()]);
}
