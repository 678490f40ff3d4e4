//! What `compare` does with a missing number, unlike runs and load.

use serde_json::{Value, json};

use crate::documents::{column, compare, list_mut};
use crate::incident::SATA_BEFORE;
use crate::support::{Run, assert_contains, diskprobe, folder};

#[test]
fn a_report_has_no_suspect_against_itself() {
    let report = SATA_BEFORE.report();
    assert_contains(&compare(&folder(), &report, &report).exits(0).stdout, "no setting changed");
}

#[test]
fn a_workload_that_went_unmeasured_fails_the_gate() {
    let whole = SATA_BEFORE.report();
    let assert_unknown = |before: &Value, after: &Value, unknown: &[usize]| {
        let mut expected = ["healthy"; 6];
        for index in unknown {
            expected[*index] = "unknown";
        }
        assert_eq!(column(&compare(&folder(), before, after).json(1)["verdicts"], "state"), expected);
    };

    let mut failed = whole.clone();
    failed["results"][0]["outcome"] = "failed".into();
    failed["results"][0]["bytes_per_second"] = Value::Null;
    assert_unknown(&whole, &failed, &[0]);
    assert_unknown(&failed, &whole, &[0]);

    let mut short = whole.clone();
    list_mut(&mut short["results"]).pop();
    assert_unknown(&whole, &short, &[5]);

    let mut only_inspected = whole.clone();
    only_inspected.as_object_mut().unwrap().remove("results");
    assert_unknown(&whole, &only_inspected, &[0, 1, 2, 3, 4, 5]);
}

#[test]
fn reports_that_were_measured_differently_are_not_comparable() {
    let folder = folder();
    let probe = |duration, file_size| {
        let flags = ["--workload", "direct_read_1", "--runs", "1", "--duration", duration, "--file-size", file_size];
        diskprobe(["probe"]).arg(folder.path()).args(flags).json(0)
    };
    let before = probe("10ms", "1MiB");
    for after in [probe("20ms", "1MiB"), probe("10ms", "2MiB")] {
        let table = compare(&folder, &before, &after).exits(1).stdout;
        assert_contains(&table, "not comparable: a run was 10ms on 1 MiB, and is ");
    }
}

fn one_run(ratio: f64, load: Value) -> Value {
    let run = json!({"workload": "direct_read_1", "bytes_per_second": ratio * 100e6, "evidence": {"load": load}});
    let mut result = run.clone();
    result["target"] = "/data".into();
    result["runs"] = json!([run]);
    json!({"format": 1, "kernel": {}, "targets": [{"path": "/data"}], "results": [result]})
}

#[test]
fn load_never_lets_a_collapsed_ratio_pass() {
    for (ratio, runnable_per_cpu, state, code) in [
        (0.07, 9.0, "unknown", 1),
        (0.35, 1.0, "unknown", 1),
        (0.62, 0.1, "collapsed", 1),
        (0.78, 0.05, "degraded", 0),
        (0.04, 99.0, "collapsed", 1),
    ] {
        let (before, after) = (one_run(1.0, json!({})), one_run(ratio, json!({"runnable_per_cpu": runnable_per_cpu})));
        let found = compare(&folder(), &before, &after).json(code);
        assert_eq!(column(&found["verdicts"], "state"), [state], "a ratio of {ratio}");
    }
}
