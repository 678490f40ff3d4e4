//! Hosts as folders for `--root`, and made-up hosts as reports.

use std::f64::consts::{SQRT_2, TAU};
use std::path::Path;

use assert_cmd::Command;
use fastrand::Rng;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::documents::{list_mut, multiply, sample};
use crate::support::{DEFAULTS, Run, data, diskprobe, folder, write};

pub const SPEED: f64 = 100e6;

/// A tree captured from a guest whose storage was built by hand.
pub fn captured(name: &str) -> TempDir {
    let root = folder();
    let archive = data(&format!("hosts/{name}.tar.gz"));
    Command::new("tar").args(["--no-same-owner", "-xzf"]).arg(archive).arg("-C").arg(root.path()).exits(0);
    root
}

/// A host that has only these files, of one line or more each.
pub fn tree(files: &[(&str, &str)]) -> TempDir {
    let root = folder();
    for (name, content) in files {
        write(&root, name, format!("{content}\n"));
    }
    root
}

pub fn inspect(root: impl AsRef<Path>) -> Command {
    let mut command = diskprobe(["inspect", "--root"]);
    command.arg(root.as_ref());
    command
}

/// The report of a host with one target, and no results yet.
pub fn made_up(name: &str) -> Value {
    let mut report = sample("probe.json");
    report["host"] = name.into();
    report["results"] = json!([]);
    report["targets"][0]["filesystem_id"] = format!("fs-of-{name}").into();
    disk(&mut report)["id"] = format!("serial-of-{name}").into();
    disk(&mut report)["model"] = "Example SSD".into();
    disk(&mut report)["firmware"] = "1.0".into();
    report
}

pub fn disk(report: &mut Value) -> &mut Value {
    &mut report["targets"][0]["disks"][0]
}

pub fn add_result(report: &mut Value, workload: &str, share_of_speed: f64) {
    let result = json!({"target": "/data/probe", "workload": workload, "bytes_per_second": share_of_speed * SPEED});
    list_mut(&mut report["results"]).push(result);
}

pub fn scale(report: &mut Value, workloads: &[&str], factor: f64) {
    for result in list_mut(&mut report["results"]) {
        if workloads.iter().any(|workload| result["workload"] == *workload) {
            multiply(&mut result["bytes_per_second"], factor);
        }
    }
}

/// Thirty hosts, `db0` to `db29`, with harmless differences. A host's workloads share half of their noise.
pub fn healthy_fleet(seed: u64, noise: f64) -> Vec<Value> {
    let harmless: [fn(&mut Value); 4] = [
        |report| disk(report)["read_ahead_kb"] = 128.into(),
        |report| disk(report)["wbt_lat_usec"] = 0.into(),
        |report| report["kernel"]["pti"] = "on".into(),
        |report| report["kernel"]["writeback"]["dirty_ratio"] = "40".into(),
    ];
    let mut random = Rng::with_seed(seed);
    let shares = harmless.map(|_| 0.1 + 0.4 * random.f64());
    let mut reports = Vec::new();
    for number in 0..30 {
        let mut report = made_up(&format!("db{number}"));
        let shared_noise = log_normal(&mut random, noise / SQRT_2);
        for workload in DEFAULTS {
            add_result(&mut report, workload, shared_noise * log_normal(&mut random, noise / SQRT_2));
        }
        for (change, share) in harmless.iter().zip(shares) {
            if random.f64() < share {
                change(&mut report);
            }
        }
        reports.push(report);
    }
    reports
}

/// By the Box-Muller transform.
fn log_normal(random: &mut Rng, sigma: f64) -> f64 {
    let radius = (-2.0 * (1.0 - random.f64()).ln()).sqrt();
    (sigma * radius * (TAU * random.f64()).cos()).exp()
}

/// Writes the reports into a folder in their order, and gives the command that surveys them.
pub fn fleet(folder: &TempDir, reports: &[Value]) -> Command {
    for (number, report) in reports.iter().enumerate() {
        write(folder, &format!("{number:04}.json"), format!("{report:#}"));
    }
    let mut command = diskprobe(["fleet"]);
    command.arg(folder.path());
    command
}
