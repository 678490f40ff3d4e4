//! The flags and configs that make a gate of `probe` and `compare`.

use crate::documents::{compare, list_mut, sample};
use crate::hosts::{add_result, made_up};
use crate::support::{Run, assert_contains, data, diskprobe, folder, write};

#[test]
fn a_gate_that_makes_no_sense_is_refused() {
    let cases: [(&[&str], &str); 5] = [
        (&["--precision", "2"], "--precision"),
        (&["--suite", "upgrade", "--precision", "0"], "--precision"),
        (&["--suite", "upgrade", "--precision", "nan"], "--precision"),
        (&["--suite", "upgrade", "--precision", "2%", "--runs", "3"], "--runs"),
        (&["--fail-on", "slow"], "--fail-on"),
    ];
    for (flags, blamed) in cases {
        let target = folder();
        assert_contains(&diskprobe(["probe"]).arg(target.path()).args(flags).exits(2).stderr, blamed);
    }
}

#[test]
fn compare_honours_a_configs_thresholds() {
    let folder = folder();
    let (mut before, mut after) = (made_up("db"), made_up("db"));
    add_result(&mut before, "buffered_fsync_4", 1.0);
    add_result(&mut after, "buffered_fsync_4", 0.85);
    assert_eq!(compare(&folder, &before, &after).json(0)["verdicts"][0]["state"], "healthy");

    let config = write(&folder, "config.yaml", "detector: {collapsed_below: 0.5, degraded_below: 0.99}");
    let found = compare(&folder, &before, &after).arg("--config").arg(config).json(0);
    assert_eq!(found["verdicts"][0]["state"], "degraded");
}

#[test]
fn a_target_that_is_gone_fails_the_gate() {
    let mut before = sample("inspect.json");
    let mut gone = before["targets"][0].clone();
    gone["name"] = "/wal".into();
    gone["path"] = "/wal".into();
    list_mut(&mut before["targets"]).push(gone);

    let mut command = diskprobe(["compare", "--fail-on", "degraded", "-"]);
    command.arg(data("format-1/inspect.json")).write_stdin(before.to_string());
    assert_contains(&command.exits(1).stderr, "/wal: it is missing");
}
