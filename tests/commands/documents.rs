//! Reading, editing and passing on the JSON that the commands print and take.

use std::fs;
use std::path::PathBuf;

use assert_cmd::Command;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{data, diskprobe, folder, write};

/// A report that the first release wrote. Only the host's own facts were replaced.
pub fn sample(name: &str) -> Value {
    serde_json::from_slice(&fs::read(data("format-1").join(name)).unwrap()).unwrap()
}

/// A copy of a state folder that the first release wrote. Its one target is `mysql`.
pub fn sample_state() -> TempDir {
    let state = folder();
    for name in ["state.json", "runs.jsonl"] {
        fs::copy(data("format-1/state").join(name), state.path().join(name)).unwrap();
    }
    state
}

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    value.as_array().expect("a list")
}

#[track_caller]
pub fn list_mut(value: &mut Value) -> &mut Vec<Value> {
    value.as_array_mut().expect("a list")
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().expect("a string")
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().expect("a number")
}

/// One string field of each object in a list.
pub fn column<'a>(objects: &'a Value, field: &str) -> Vec<&'a str> {
    list(objects).iter().map(|object| text(&object[field])).collect()
}

/// Several string fields of each object in a list.
pub fn columns<'a, const N: usize>(objects: &'a Value, fields: [&str; N]) -> Vec<[&'a str; N]> {
    list(objects).iter().map(|object| fields.map(|field| text(&object[field]))).collect()
}

/// The first object in a list whose field has this value.
#[track_caller]
pub fn find<'a>(objects: &'a Value, field: &str, value: &str) -> &'a Value {
    let found = list(objects).iter().find(|object| object[field] == value);
    found.unwrap_or_else(|| panic!("no {field} is {value} in {objects:#}"))
}

pub fn multiply(value: &mut Value, factor: f64) {
    *value = (number(value) * factor).into();
}

#[track_caller]
pub fn assert_near(actual: &Value, expected: f64, share: f64) {
    assert!((number(actual) / expected - 1.0).abs() <= share, "{actual} is not within {share} of {expected}");
}

pub fn parse_lines(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn write_lines(folder: &TempDir, lines: &[Value]) -> PathBuf {
    let lines: Vec<String> = lines.iter().map(|line| format!("{line}\n")).collect();
    write(folder, "runs.jsonl", lines.concat())
}

/// Writes two reports into a folder, and gives the command that compares them.
pub fn compare(folder: &TempDir, before: &Value, after: &Value) -> Command {
    let mut command = diskprobe(["compare"]);
    command.arg(write(folder, "before.json", before.to_string()));
    command.arg(write(folder, "after.json", after.to_string()));
    command
}

/// For a command that may exit 0 or 1.
#[track_caller]
pub fn json_of_any_verdict(command: &mut Command) -> Value {
    let output = command.args(["--format", "json"]).output().unwrap();
    assert!(matches!(output.status.code(), Some(0 | 1)), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}
