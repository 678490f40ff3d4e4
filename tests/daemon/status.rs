//! Asking a daemon with no targets for its status.

use std::io::{BufRead, BufReader, Write};

use serde_json::json;

use crate::harness::{Daemon, http};
use crate::support::{Run, assert_contains, diskprobe};

#[test]
fn wait_says_nothing_when_there_is_nothing_to_wait_for() {
    assert_eq!(Daemon::started(json!({})).command(&["status", "--wait"]).exits(0).stderr, "");
}

#[test]
fn compare_refuses_a_status() {
    let daemon = Daemon::started(json!({}));
    daemon.write("status.json", daemon.status().to_string());
    let status = daemon.path("status.json");
    assert_contains(&diskprobe(["compare"]).args([&status, &status]).exits(2).stderr, "a report of `status`");
}

#[test]
fn nothing_over_tcp_changes_state() {
    let daemon = Daemon::started(json!({}));
    assert_eq!(http::get(daemon.connect(), "/pause", &[]).unwrap().status, 404);

    let mut stream = daemon.connect();
    stream.write_all(b"POST /api/v1/status HTTP/1.1\r\nHost: test\r\n\r\n").unwrap();
    let status_line = BufReader::new(stream).lines().next().unwrap().unwrap();
    assert_eq!(status_line, "HTTP/1.1 405 Method Not Allowed");
}
