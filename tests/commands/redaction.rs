//! `--redact`, for a report that goes to a vendor.

use serde_json::{Value, json};

use crate::documents::{compare, list, list_mut, multiply, sample};
use crate::hosts::{add_result, disk, made_up};
use crate::support::{Run, assert_contains, folder};

const SYNCED: &str = "buffered_fsync_4";
const SECRETS: [&str; 8] =
    ["pg-prod-7", "corp.example", "acme", "S4EWNX0R", "192.0.2.7", "2001:db8::7", "filer9", "alice"];
const PARTS_OF_THE_PAGE: [&str; 5] =
    ["Timeline", "Latency before and after", "What changed", "Device stack", "To reproduce it with fio"];

fn secretive(serial: &str, address: &str, speed: f64) -> Value {
    let mut report = made_up("pg-prod-7.corp.example");
    add_result(&mut report, SYNCED, speed);
    disk(&mut report)["id"] = serial.into();
    let renamed = report.to_string().replace("/srv/data.img", "vg_acme-pg").replace("/data", "/srv/acme data");
    let mut report: Value = serde_json::from_str(&renamed).unwrap();

    let target = &mut report["targets"][0];
    target["source"] = "filer9:/export/acme".into();
    target["fstype"] = "nfs4".into();
    for option in [&format!("addr={address}"), "clientaddr=2001:db8::7", "username=alice"] {
        list_mut(&mut target["options"]).push(option.into());
    }
    report["findings"] = json!([]);
    report
}

#[test]
fn it_leaves_no_name_and_every_fact() {
    let folder = folder();
    let before = secretive("S4EWNX0R1", "192.0.2.7", 1.0);
    let mut after = secretive("S4EWNX0R2", "192.0.2.70", 0.1);
    let message = "pg-prod-7 lost filer9 (192.0.2.70), see /var/log/acme.log and UUID=S4EWNX0R-uuid";
    after["findings"] = json!([{"kind": "not_mounted", "target": "/srv/acme data/probe", "message": message}]);

    for format in ["html", "json", "table"] {
        let plain = compare(&folder, &before, &after).args(["--format", format]).exits(1).stdout;
        assert_contains(&plain, "S4EWNX0R2");
        assert_contains(&plain, "acme");

        let redacted = compare(&folder, &before, &after).args(["--redact", "--format", format]).exits(1).stdout;
        for secret in SECRETS {
            assert!(!redacted.contains(secret), "`{secret}` is in:\n{redacted}");
        }
        let mut facts = vec![SYNCED, "collapsed", "disks", "not_mounted"];
        if format == "html" {
            facts.extend(PARTS_OF_THE_PAGE);
            facts.extend(["Example SSD", "6.1.0-28-amd64"]);
        }
        for fact in facts {
            assert_contains(&redacted, fact);
        }
    }
}

#[test]
fn it_changes_no_term_that_a_target_or_host_is_named_like() {
    for (target, host) in [("data", "10.0.0.5"), ("ext4", "loop"), ("on", "db")] {
        let side = |speed, data_option: &str, dirty_ratio: &str| {
            let mut report = made_up(host);
            add_result(&mut report, SYNCED, speed);
            report["results"][0]["target"] = target.into();
            report["targets"][0]["name"] = target.into();
            report["targets"][0]["options"] = json!(["rw", data_option]);
            report["targets"][0]["filesystem_options"] = json!(["rw", data_option]);
            report["kernel"]["writeback"]["dirty_background_ratio"] = dirty_ratio.into();
            report
        };
        let (before, after) = (side(1.0, "data=ordered", "10"), side(0.1, "data=journal", "5"));

        let mut expected = compare(&folder(), &before, &after).json(1)["suspects"].take();
        assert_eq!(list(&expected).len(), 2);
        for suspect in list_mut(&mut expected) {
            suspect["target"] = "target-1".into();
        }
        assert_eq!(compare(&folder(), &before, &after).arg("--redact").json(1)["suspects"], expected);
    }
}

#[test]
fn it_leaves_the_verdicts_of_a_matrix() {
    let folder = folder();
    let (before, mut after) = (sample("matrix.json"), sample("matrix.json"));
    for cell in list_mut(&mut after["cells"]) {
        multiply(&mut cell["result"]["bytes_per_second"], 0.02);
        for run in list_mut(&mut cell["result"]["runs"]) {
            multiply(&mut run["bytes_per_second"], 0.02);
        }
    }
    let plain = compare(&folder, &before, &after).json(1);
    let redacted = compare(&folder, &before, &after).arg("--redact").json(1);
    assert_eq!(redacted["verdicts"], plain["verdicts"]);
}
