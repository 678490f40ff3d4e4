//! The released commands, flags, keys, metrics, label values and alerts are still there. Additions pass.

use std::fs;

use assert_cmd::Command;
use serde_json::{Value, json};

use crate::documents::{list, text, write_lines};
use crate::released::{assert_in_changelog, is_in_changelog, record};
use crate::support::{Run, assert_contains, diskprobe, folder, repo, write};

fn succeeds(command: &mut Command) -> bool {
    command.output().unwrap().status.success()
}

/// Arguments are checked in order, so a final --help is reached only if they are good.
fn parses(command: &str, arguments: &str) -> bool {
    let words = command.split(' ').skip(1).chain(arguments.split_whitespace());
    succeeds(diskprobe(words).arg("--help"))
}

#[test]
fn commands_take_their_flags_and_values() {
    for mistake in ["--no-such-flag", "--format no-such-format", "no-such-argument"] {
        assert!(!parses("diskprobe status", mistake), "--help hides mistakes, so this test shows nothing");
    }
    let commands = record("commands");
    let mut gone = Vec::new();
    for (command, usages) in commands.as_object().unwrap() {
        if !parses(command, "") {
            gone.push((command.trim_start_matches("diskprobe "), command.clone()));
            continue;
        }
        for usage in list(usages).iter().map(text) {
            if !parses(command, usage) {
                gone.push((usage.split(' ').next().unwrap(), format!("{command} {usage}")));
            }
        }
    }
    assert_in_changelog(gone);
}

fn remove_key(document: &mut Value, key: &str) {
    match document {
        Value::Object(fields) => {
            fields.remove(key);
            for value in fields.values_mut() {
                remove_key(value, key);
            }
        }
        Value::Array(items) => {
            for item in items {
                remove_key(item, key);
            }
        }
        _ => {}
    }
}

/// The file is the last argument. It must load once the keys that CHANGELOG.md names are taken out.
fn assert_loads(arguments: &[&str], mut document: Value) {
    let folder = folder();
    let load = |document: &Value| {
        let mut command = diskprobe(arguments);
        command.arg(write(&folder, "input.yaml", document.to_string()));
        command
    };
    // Loading shows nothing unless unknown keys are refused.
    assert_contains(&load(&json!({"no_such_key": 1})).exits(2).stderr, "unknown key `no_such_key`");
    loop {
        let output = load(&document).output().unwrap();
        if output.status.success() {
            return;
        }
        let refusal = String::from_utf8_lossy(&output.stderr);
        let (_, rest) = refusal.split_once("unknown key `").unwrap_or_else(|| panic!("{refusal}"));
        let key = rest.split('`').next().unwrap();
        assert!(is_in_changelog(key), "CHANGELOG.md does not name the key: {refusal}");
        let before = document.clone();
        remove_key(&mut document, key);
        assert_ne!(document, before, "{refusal}");
    }
}

#[test]
fn config_keys_load() {
    assert_loads(&["check-config"], record("config"));
}

#[test]
fn plan_keys_load() {
    let mut plan = record("plan");
    plan["define"] = record("config")["workloads"].take();
    assert_loads(&["matrix", "--dry-run"], plan);
}

#[test]
fn web_config_keys_load() {
    let folder = folder();
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=server -keyout key -out cert";
    Command::new("openssl").args(request.split(' ')).current_dir(&folder).exits(0);
    let config = write(&folder, "config.yaml", "{}");
    for mut document in list(&record("web")).iter().cloned() {
        let tls = document.get_mut("tls_server_config").and_then(Value::as_object_mut);
        for (key, value) in tls.into_iter().flatten() {
            if *value == "cert" || *value == "key" {
                let file = folder.path().join(text(value));
                *value = if key.ends_with("_file") { json!(file) } else { json!(fs::read_to_string(file).unwrap()) };
            }
        }
        assert_loads(&["check-config", config.to_str().unwrap(), "--web.config.file"], document);
    }
}

#[test]
fn metrics_keep_their_types_and_labels() {
    // A unit test holds this page to the catalogue that the exporter uses.
    let page = fs::read_to_string(repo("docs/metrics.md")).unwrap();
    let mut listed = json!({});
    for row in page.lines().filter(|line| line.starts_with("| `")) {
        let cells: Vec<&str> = row.split('|').map(|cell| cell.trim().trim_matches('`')).collect();
        let mut labels: Vec<&str> = cells[3].split_terminator(", ").collect();
        labels.sort();
        listed[cells[1]] = json!([&[cells[2]], &labels[..]].concat());
    }
    assert_unchanged(&record("metrics"), &listed);
}

#[test]
fn alerts_keep_their_severity() {
    let rules: Value = serde_yaml::from_slice(&fs::read(repo("alerts/diskprobe.rules.yaml")).unwrap()).unwrap();
    let mut severities = json!({});
    for rule in list(&rules["groups"]).iter().flat_map(|group| list(&group["rules"])) {
        if let Some(alert) = rule["alert"].as_str() {
            severities[alert] = rule["labels"]["severity"].clone();
        }
    }
    assert_unchanged(&record("alerts"), &severities);
}

#[track_caller]
fn assert_unchanged(released: &Value, current: &Value) {
    let mut gone = Vec::new();
    for (name, was) in released.as_object().unwrap() {
        if current[name] != *was {
            gone.push((name.as_str(), format!("was {was}, is {}", current[name])));
        }
    }
    assert_in_changelog(gone);
}

#[test]
fn outcomes_and_reasons_are_still_understood() {
    let folder = folder();
    let replays = |field: &str, value: &str| {
        let run = json!({"workload": "direct_read_1", "bytes_per_second": 1e6, field: value});
        succeeds(diskprobe(["replay"]).arg(write_lines(&folder, &[run])))
    };
    let values = record("values");
    let mut gone = Vec::new();
    for field in ["outcome", "reason"] {
        assert!(!replays(field, "no_such_value"));
        for value in list(&values[field]).iter().map(text) {
            if !replays(field, value) {
                gone.push((value, field.to_owned()));
            }
        }
    }
    assert_in_changelog(gone);
}

#[test]
fn label_values_are_still_documented() {
    let mut docs = String::new();
    for entry in fs::read_dir(repo("docs")).unwrap() {
        let page = entry.unwrap().path();
        if page.extension().is_some_and(|extension| extension == "md") {
            docs += &fs::read_to_string(page).unwrap();
        }
    }
    let source_row = docs.lines().find(|line| line.starts_with("| `diskprobe_source_up`")).unwrap();
    let values = record("values");
    let mut gone = Vec::new();
    for (label, values) in values.as_object().unwrap() {
        for value in list(values).iter().map(text) {
            let is_documented = match label.as_str() {
                "source state" => source_row.contains(value),
                _ => docs.contains(&format!("`{value}`")),
            };
            if !is_documented {
                gone.push((value, label.clone()));
            }
        }
    }
    assert_in_changelog(gone);
}
