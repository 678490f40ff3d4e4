//! `check` and `/api/v1/check` on storage that is slow, and can serve.

use serde_json::json;

use crate::harness::{Daemon, http, wait_until};
use crate::support::{Run, assert_contains, diskprobe};

#[test]
fn a_collapse_is_critical_and_fails_over_only_when_that_is_asked_for() {
    // No disk reaches this floor, so there is a verdict whatever the noise.
    let target = json!({"name": "a|b = 'c'", "workloads": ["read"], "floors": {"read": "1000GiB"}});
    let mut daemon = Daemon::started(json!({"targets": [target], "discover": "off"}));
    assert_contains(&daemon.command(&["status", "--wait"]).exits(1).stderr, "a|b = 'c': waiting for ");
    wait_until("a collapse", || daemon.status()["targets"][0]["verdict"] == "collapsed");

    let line = daemon.command(&["check"]).exits(2).stdout;
    let [text, data] = Vec::from_iter(line.split('|'))[..] else { panic!("{line}") };
    assert!(text.starts_with("DISKPROBE CRITICAL - a/b = 'c' is collapsed: read is below its floor"), "{line}");
    assert!(data.ends_with(" 'a/b _ _c_ sync_p99'=U 'a/b _ _c_ stall'=0s\n"), "{line}");
    let short = daemon.command(&["check", "--format", "node-problem-detector"]).exits(0).stdout;
    assert!(short.trim_end().len() <= 80, "{short}");

    let code = |query: &str| http::get(daemon.connect(), &format!("/api/v1/check{query}"), &[]).unwrap().status;
    let named = "?target=a%7Cb+%3D+%27c%27";
    let queries = ["", named, &format!("{named}&fail_on=collapsed"), "?target=b", "?fail_on=slow", "?taget=b"];
    assert_eq!(queries.map(code), [200, 200, 503, 404, 400, 400]);

    assert_contains(&daemon.command(&["check", "--target", "b"]).exits(3).stdout, "UNKNOWN - unknown target");
    daemon.stop();
    assert_eq!(daemon.command(&["check"]).exits(3).stdout.lines().count(), 1);
    daemon.command(&["check", "--format", "node-problem-detector"]).exits(2);
    assert_contains(&diskprobe(["check", "--bogus"]).exits(3).stdout, "DISKPROBE UNKNOWN");
}
